"""Bulk export jobs, and how often a client may start one."""

import time
from dataclasses import dataclass, field
from secrets import token_hex

from gateway.demo.practice_ehr.behaviours import ExportRules
from gateway.demo.practice_ehr.records import Version
from gateway.demo.practice_ehr.refusals import NotFound, Refusal, Throttled

# A job ends by itself too, or one that was abandoned would block its client for ever.
MAX_RUNNING_SECONDS = 5
RETRY_SOON = {"Retry-After": "1"}


@dataclass
class Job:
    client_id: str
    group: str
    request_url: str
    transaction_time: str
    rows_by_type: dict[str, list[Version]]
    polls: int = 0
    started: float = field(default_factory=time.monotonic)

    @property
    def complete(self) -> bool:
        """The first poll always finds it unfinished, so that a client must be able to wait."""
        return self.polls > 1

    @property
    def running(self) -> bool:
        return not self.complete and time.monotonic() < self.started + MAX_RUNNING_SECONDS


class Jobs:
    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}
        self._next_kickoffs: dict[tuple[str, str], float] = {}

    def start(self, job: Job, rules: ExportRules) -> str:
        if rules.one_job_at_a_time and any(it.running and it.client_id == job.client_id for it in self._jobs.values()):
            raise Throttled("$export", "another job of this client is running", headers=RETRY_SOON)
        if job.started < self._next_kickoffs.get((job.client_id, job.group), 0):
            raise Refusal("$export", "this client exported this group too recently")
        self._next_kickoffs[job.client_id, job.group] = job.started + rules.seconds_between_kickoffs
        job_id = token_hex(16)
        self._jobs[job_id] = job
        return job_id

    def find(self, job_id: str, client_id: str) -> Job:
        if job_id not in self._jobs or self._jobs[job_id].client_id != client_id:
            raise NotFound("$export", "this client has no such job")
        return self._jobs[job_id]

    def delete(self, job_id: str, client_id: str) -> None:
        self.find(job_id, client_id)
        del self._jobs[job_id]
