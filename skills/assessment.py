"""What the skills that assess have in common."""

from typing import Annotated

from msgspec import Meta, Struct

from connectors.contracts import LabConnector, Line, PharmacyConnector, heading, paragraph
from skills.contract import NotAssessable


class Assessment(Struct, frozen=True, tag=True):
    summary: str
    rule: str
    """The rule that was applied, and its edition."""
    inputs: tuple[Line, ...]


class Freshness(Struct):
    refresh: Annotated[bool, Meta(description="Pull the patient from the chart's FHIR servers first.")] = False

    def failure(self, connector: LabConnector | PharmacyConnector) -> NotAssessable | None:
        """Whoever asked for fresh data must not be given old data in its place."""
        if self.refresh and not connector.refresh():
            return NotAssessable("no complete fresh pull could be had; without `refresh` the stored chart is used")
        return None


def summary_lines(name: str, result: Assessment | NotAssessable) -> list[Line]:
    """A result as part of a page that has no heading for it."""
    first, *inputs = section(name, result)[1:]
    return [paragraph(f"{name}: {first.text}"), *inputs]


def section(title: str, result: Assessment | NotAssessable) -> list[Line]:
    """A result as part of a page."""
    if isinstance(result, NotAssessable):
        return [heading(title), paragraph(f"Not assessable: {result.reason}.")]
    return [heading(title), paragraph(f"{result.summary} ({result.rule})"), *result.inputs]
