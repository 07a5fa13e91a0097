"""What a search found, held for its next links so that later writes do not shift the pages."""

from dataclasses import dataclass
from secrets import token_hex

from fhir_mapping.exact_json import Json
from gateway.demo.practice_ehr.records import Version
from gateway.demo.practice_ehr.refusals import PageExpired

Query = list[tuple[str, str]]

MAX_REMEMBERED_PAGES = 2000


@dataclass(frozen=True)
class Results:
    resource_type: str
    query: Query
    unpaged: list[Version]
    paged: list[Version]
    page_size: int
    warnings: list[Json]

    @property
    def total(self) -> int:
        return len(self.unpaged) + len(self.paged)

    def page_from(self, start: int) -> list[Version]:
        return self.paged[start : start + self.page_size] + ([] if start else self.unpaged)


class Pages:
    def __init__(self) -> None:
        self._starts: dict[str, tuple[Results, int]] = {}

    def remember(self, results: Results, start: int) -> str:
        if len(self._starts) >= MAX_REMEMBERED_PAGES:
            self.forget(next(iter(self._starts)))
        page_id = token_hex(16)
        self._starts[page_id] = results, start
        return page_id

    def recall(self, page_id: str) -> tuple[Results, int]:
        if page_id not in self._starts:
            raise PageExpired("next link", "the paging session has expired", "search again")
        return self._starts[page_id]

    def forget(self, page_id: str) -> None:
        self._starts.pop(page_id, None)
