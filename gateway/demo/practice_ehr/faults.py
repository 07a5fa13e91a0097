"""Trouble on demand, for rehearsing how a client recovers."""

from collections.abc import Callable
from random import Random

from gateway.demo.practice_ehr.refusals import Throttled


class Faults:
    def __init__(self, expire_tokens: Callable[[], None]) -> None:
        self.expire_tokens = expire_tokens
        self.clear()

    def clear(self) -> None:
        self.withheld: set[str] = set()
        self.throttle(0)
        self.expire_pages(0)
        self.lose_replies(0)

    def throttle(self, count: int, retry_after: int = 1) -> None:
        """Answer the next `count` FHIR requests with 429."""
        self._retry_after = retry_after
        self._throttles = iter(range(count))

    def expire_pages(self, count: int = 1) -> None:
        """Expire the next `count` next links, each as it is followed."""
        self._expiries = iter(range(count))

    def lose_replies(self, count: int = 1, *, chance: float | None = None, seed: int = 1) -> None:
        """Hang up after committing each of the next `count` writes or, given a chance, that share of all writes."""
        self._losses = iter(range(count if chance is None else 0))
        self._chance_of_loss = chance or 0
        self._random = Random(seed)

    def withhold(self, resource_type: str) -> None:
        """Omit the first, third, fifth and so on from searches of this type, with a warning."""
        self.withheld.add(resource_type)

    def check_throttle(self) -> None:
        if next(self._throttles, None) is not None:
            raise Throttled("request", "too many requests", headers={"Retry-After": str(self._retry_after)})

    def expires_page(self) -> bool:
        return next(self._expiries, None) is not None

    def loses_reply(self) -> bool:
        return next(self._losses, None) is not None or self._random.random() < self._chance_of_loss
