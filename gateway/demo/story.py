"""The demo: from a laboratory's message to a filed note, with every part real and every step told."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from textwrap import indent

from connectors.fhir.client import FhirClient
from connectors.mllp.client import MllpClient
from fhir_mapping.errors import ChartgateError
from fhir_mapping.exact_json import Json, decode
from fhir_mapping.notes import OUR_SYSTEM, plain_lines
from fhir_mapping.wording import person_name
from gateway.access.policy import GATEWAY
from gateway.demo.home import CONSOLE_SETTINGS, demo_home, mark_as_demo
from gateway.demo.messages import AUTHORITY, LAB, critical_potassium, record_number
from gateway.demo.patients import seed
from gateway.demo.playing import verified
from gateway.demo.practice_ehr import running_ehr
from gateway.demo.stage import CLINICIAN
from gateway.review.approving import Approval, approve
from gateway.review.authored import Authored, list_authored, show_authored
from gateway.serving import Gateway, serving
from gateway.store.store import Store
from gateway.sync.charting import Tally
from gateway.sync.pull.landing import Observer
from gateway.sync.pull.passes import Wanted, pull
from gateway.sync.push.outbox import take_next_step
from gateway.sync.sources import checked_url

SOURCE = "demo-ehr"
PATIENCE_SECONDS = 60


@dataclass
class Story:
    store: Store
    gateway: Gateway
    patient_ids: list[str]
    patient: Json
    tell: Callable[[str], None]

    def play_to_draft(self) -> Authored:
        self._pull_charts()
        self._send_result()
        alert = _awaited("the alert", lambda: list_authored(self.store, CLINICIAN, "alerts"))[0]
        place = "inside the kernel's sandbox" if self.gateway.confines_agents else "NOT confined, as this host cannot"
        if alert.page.writer != "patient-agent":
            raise ChartgateError("the demo", "no agent ran, so the gateway raised the alert itself")
        self.tell(f"4. Her agent woke, {place}, read the result and raised an {alert.page.priority}.")
        self.tell(f"   {alert.writing.title}.")
        note = _awaited("the note", lambda: list_authored(self.store, CLINICIAN, "drafts"))[0]
        self.tell("5. That woke a clinician agent. It looked up her kidneys and medications, and drafted this note:\n")
        self.tell(indent("\n".join(plain_lines(note.writing.title, note.writing.lines)), "     "))
        mark_as_demo(self.store)
        return note

    def approve_and_file(self, note: Authored) -> None:
        note_id = note.page.id
        approve(self.store, CLINICIAN, "drafts", note_id, Approval(note.page.number))
        self.tell("\n6. The demo's clinician approved that version. No agent can.")
        take_next_step(self.store, note_id)
        reference = _awaited("the filing", lambda: self._filed_as(note_id))
        with closing(FhirClient(self.store.settings.sources[SOURCE].url)) as ehr:
            if {"system": OUR_SYSTEM, "value": note_id} not in decode(ehr.read(*reference.split("/"))).get(
                "identifier", ()
            ):
                raise ChartgateError(reference, "the EHR gave back something other than the note")
        self.tell(f"7. The note was filed in the EHR, and read back from it: {reference}")
        self.tell(f"8. {verified(self.store)}")

    def _pull_charts(self) -> None:
        steps: list[Tally] = []
        pull(self.store, GATEWAY, SOURCE, Wanted(self.patient_ids), Observer(tally=steps.append))
        if problem := next((problem for step in steps for problem in step.problems), None):
            raise problem
        entries = sum(step.changed for step in steps)
        self.tell(f"2. Chartgate pulled their records, {entries:,} entries in all, and made a chart for each.")

    def _send_result(self) -> None:
        with closing(MllpClient("127.0.0.1", self.gateway.mllp_port)) as laboratory:
            reply = laboratory.send(critical_potassium(self.patient, self.store.clock()))
        if not reply.is_acceptance:
            raise ChartgateError("the demo", f"the result was not accepted: {reply.text}")
        self.tell(f"3. The laboratory sent a potassium of 6.8 mmol/L for {person_name(self.patient)}.")
        self.tell("   Chartgate stored it, and only then acknowledged it.")

    def _filed_as(self, note_id: str) -> str:
        filing = show_authored(self.store, CLINICIAN, "drafts", note_id).filing
        if filing and filing.state == "declined":
            raise ChartgateError("the filing", filing.problem)
        return filing.reference if filing else ""


@contextmanager
def staged_story(ehr_url: str | None, tell: Callable[[str], None]) -> Iterator[Story]:
    """An EHR with the synthetic patients in it, and a gateway with nothing in it."""
    with ExitStack() as stack:
        url = checked_url(ehr_url, "--ehr") if ehr_url else stack.enter_context(running_ehr()).url
        patients = seed(url)
        tell(f"1. The {'EHR' if ehr_url else 'practice EHR'} at {url} holds {len(patients)} synthetic patients.")
        patient = next(patient.resource for patient in patients if patient.fixture == "kidney-disease")
        home = stack.enter_context(demo_home())
        home.settings_file.write_text(_settings(url, record_number(patient)["system"]) + CONSOLE_SETTINGS, "utf-8")
        store = stack.enter_context(Store(home))
        gateway = stack.enter_context(serving(store, http_port=0, mllp_port=0))
        yield Story(store, gateway, [patient.resource["id"] for patient in patients], patient, tell)


def _settings(ehr_url: str, record_number_system: str) -> str:
    return f"""\
[sources.{SOURCE}]
url = {json.dumps(ehr_url)}
poll_seconds = 0

# The laboratory and the EHR have different names for the same record numbers.
[senders."{LAB}"]
authorities = {{ {AUTHORITY} = {json.dumps(record_number_system)} }}

# The patients are synthetic, so agents may run even on a host that cannot confine them.
[agents]
allow_unconfined = true
"""


def _awaited[T](what: str, look: Callable[[], T]) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        if time.monotonic() > deadline:
            raise ChartgateError("the demo", f"{what} did not come within {PATIENCE_SECONDS} seconds")
        time.sleep(0.2)
    return found
