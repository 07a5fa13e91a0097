"""The clinics' free times. Who has the others is never told."""

from datetime import datetime
from typing import Protocol


class CalendarConnector(Protocol):
    def free_slots(self, clinic: str, until: datetime) -> list[datetime]:
        """The first few starts that nobody has booked, in an entry of the table `clinics`."""
