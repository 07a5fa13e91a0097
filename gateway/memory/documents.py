"""The documents of a chart, in the order in which a clinician would look."""

from hashlib import sha256
from typing import NamedTuple

from fhir_mapping.wording import counted
from gateway.memory.fitting import span_of
from gateway.store.charts import Group

EARLIER_VERSIONS = "earlier-versions"


class Naming(NamedTuple):
    title: str
    noun: str
    """What one of the things in it is called."""


AUTHORED_DOCUMENTS = {
    "alerts": Naming("Alerts", "alert"),
    "escalations": Naming("Escalations to clinicians", "escalation"),
    "drafts": Naming("Notes drafted by agents", "note"),
    "proposals": Naming("Proposed orders and referrals", "proposal"),
    "codes": Naming("Calls to emergency teams", "call"),
    "triage": Naming("Triage queue", "entry"),
    "responses": Naming("Plans of response to emergencies", "plan"),
    "plans": Naming("The care team's plan", "entry"),
    "consults": Naming("Specialists' assessments", "assessment"),
    "appointments": Naming("Visits booked by agents", "booking"),
    "risks": Naming("Long-term risks", "risk"),
    "population": Naming("Population-health alerts", "alert"),
    "adherence": Naming("Flags on doses", "flag"),
    "schedules": Naming("How often agents monitor", "schedule"),
    "tasks": Naming("Answers to ad hoc tasks", "answer"),
    "exemptions": Naming("Exemptions from alert rules", "exemption"),
    "monitoring": Naming("Daily monitoring summaries", "summary"),
    "presentations": Naming("Presenting symptoms", "presentation"),
}
RECORD_DOCUMENTS = {
    "problems": Naming("Problems", "problem"),
    "medications": Naming("Medications", "entry"),
    "allergies": Naming("Allergies", "allergy"),
    "labs": Naming("Laboratory results", "result"),
    "vitals": Naming("Vital signs", "reading"),
    "wearables": Naming("Wearables and home devices", "day"),
    "reported": Naming("Symptoms reported by the patient", "symptom"),
    "encounters": Naming("Encounters", "encounter"),
    "notes": Naming("Clinical notes", "note"),
    "reports": Naming("Reports and imaging", "entry"),
    "procedures": Naming("Procedures", "procedure"),
    "immunizations": Naming("Immunizations", "dose"),
    "observations": Naming("Smoking, surveys and exams", "observation"),
    "care": Naming("Care plans, orders and devices", "entry"),
    "demographics": Naming("Demographics and contacts", "entry"),
    "other": Naming("Other resources", "resource"),
    "billing": Naming("Billing", "entry"),
}


def extent_text(group: Group, document: str) -> str:
    count = counted(group.size, RECORD_DOCUMENTS[document].noun)
    return ", ".join(filter(None, [count, span_of(group.first, group.last)]))


def short_hash(text: str) -> str:
    """Keeps apart the file names of things that are called alike."""
    return sha256(text.encode()).hexdigest()[:6]
