"""The typed values and connectors through which skills see a patient, and only the patient of their run."""

from connectors.contracts.calendar import CalendarConnector
from connectors.contracts.labs import Analyte, LabArrival, LabConnector, LabResult, Measurement, Quantity
from connectors.contracts.patient import Circumstance, Demographics, Sex, Visit
from connectors.contracts.pharmacy import Dispense, Dose, MedicationOrder, PharmacyConnector
from connectors.contracts.wearables import UNITS, DailyFigures, Metric, Reading, Symptom, WearableConnector
from fhir_mapping.pages.model import Citation, Line, Page, heading, paragraph

__all__ = [
    "UNITS",
    "Analyte",
    "CalendarConnector",
    "Circumstance",
    "Citation",
    "DailyFigures",
    "Demographics",
    "Dispense",
    "Dose",
    "LabArrival",
    "LabConnector",
    "LabResult",
    "Line",
    "Measurement",
    "MedicationOrder",
    "Metric",
    "Page",
    "PharmacyConnector",
    "Quantity",
    "Reading",
    "Sex",
    "Symptom",
    "Visit",
    "WearableConnector",
    "heading",
    "paragraph",
]
