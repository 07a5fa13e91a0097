"""The times that all alert rules share."""

from datetime import datetime, timedelta

from msgspec import Struct

from skills.tables import Table

CLOCK_ERROR = timedelta(days=1)
"""A value dated further ahead than a wrong time zone explains would pass for the newest, and hide the real ones."""


class AlertPolicy(Struct, frozen=True, forbid_unknown_fields=True):
    source: str
    fresh_lab_hours: float
    fresh_vital_hours: float
    late_lab_days: float
    oldest_specimen_days: float
    lab_episode_hours: float
    vital_episode_hours: float
    longest_exemption_days: int
    codes: tuple[str, ...]
    code_repeat_minutes: float

    def vitals_fresh_since(self, now: datetime) -> datetime:
        return now - timedelta(hours=self.fresh_vital_hours)

    def vital_episode_start(self, at: datetime) -> datetime:
        return at - timedelta(hours=self.vital_episode_hours)


ALERTING = Table("alerting", AlertPolicy)
