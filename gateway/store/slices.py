"""Long lists, a slice at a time. A cursor says where the next slice starts."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlmodel import Session
from sqlmodel.sql.expression import Select, SelectOfScalar

from fhir_mapping.errors import ChartgateError


@dataclass(frozen=True)
class Slice[T]:
    items: list[T]
    next: str | None


@dataclass(frozen=True)
class Window:
    """The slice that is wanted."""

    cursor: str = ""
    limit: int = 50

    def by_position(self, session: Session, query: Select[Any] | SelectOfScalar[Any]) -> Slice[Any]:
        """For a list in an order that changes."""
        return self._from_start(session.exec(query.offset(self._start).limit(self.limit + 1)).all())

    def within[T](self, whole: Sequence[T]) -> Slice[T]:
        return self._from_start(whole[self._start :])

    def of[T](self, found: Sequence[T], cursor_after: Callable[[T], str]) -> Slice[T]:
        """`found` has one more than the limit if the list goes on."""
        items = list(found[: self.limit])
        return Slice(items, cursor_after(items[-1]) if len(found) > self.limit else None)

    def _from_start[T](self, found: Sequence[T]) -> Slice[T]:
        return self.of(found, lambda _: str(self._start + self.limit))

    @property
    def _start(self) -> int:
        if not re.fullmatch("[0-9]{0,9}", self.cursor):
            raise ChartgateError("the cursor", "it is not one that this list gave")
        return int(self.cursor or 0)
