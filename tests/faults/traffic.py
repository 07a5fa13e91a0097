"""A seeded day of admissions and results, and senders that repeat a message until it is accepted."""

import time
from collections import Counter
from contextlib import closing, suppress
from datetime import UTC, datetime
from typing import NamedTuple

from connectors.failures import ConnectorError
from connectors.mllp.client import MllpClient
from tests.samples import hl7, oru, pid

ONE_CRITICAL_IN = 50


class Planned(NamedTuple):
    control_id: str
    kind: str
    number: str
    raw: bytes


def plan(count, random):
    """Each critical result has a patient of its own, since a second would rightly join the first one's alert."""
    now, planned = datetime.now(UTC), []
    for n in range(count):
        id, is_critical = f"M{n}", n % ONE_CRITICAL_IN == ONE_CRITICAL_IN // 2
        number = f"C{n}" if is_critical else f"P{random.randrange(count // 20)}"
        if is_critical or random.random() < 0.75:
            raw = oru(now, "6.8" if is_critical else "4.1", order=id, patient_segment=pid(number), control_id=id)
            planned.append(Planned(id, "critical" if is_critical else "result", number, raw))
        else:
            raw = hl7("ADT^A01", now, pid(number), f"PV1|1|I|W^{n % 40}{'|' * 16}V{n}", control_id=id)
            planned.append(Planned(id, "admission", number, raw))
    return planned


class Senders:
    def __init__(self, ports, random, stopping):
        self.ports, self.random, self.stopping = ports, random, stopping
        self.accepted, self.answers = [], Counter()
        self.allowed = 0
        """How many may be accepted before the next fault, so that the faults are spread over the traffic."""

    def send_all(self, messages):
        waiting = list(reversed(messages))
        while waiting and not self.stopping.is_set():
            with suppress(ConnectorError), closing(MllpClient("127.0.0.1", self.random.choice(self.ports))) as client:
                self._send_some(client, waiting)
                continue
            self.answers["no answer"] += 1
            time.sleep(0.1)

    def _send_some(self, client, waiting):
        for _ in range(min(20, len(waiting))):
            while len(self.accepted) >= self.allowed and not self.stopping.wait(0.01):
                pass
            code = client.send(waiting[-1].raw).code
            self.answers[code] += 1
            if code == "AR":
                time.sleep(0.1)
            else:
                self.accepted.append(waiting.pop())
