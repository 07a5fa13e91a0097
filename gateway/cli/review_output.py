"""Alerts, notes, proposals and filings on the terminal."""

import typer

from fhir_mapping.notes import numbered_citations
from fhir_mapping.pages.markdown import markdown
from fhir_mapping.pages.model import Page, paragraph
from fhir_mapping.pages.values import time_text
from gateway.cli.terminal import notify, operator, print_json, print_table
from gateway.memory.pages.chart import authored_lines
from gateway.review.authored import Authored, show_authored
from gateway.review.filings import NEEDS_A_PERSON, filing_text
from gateway.store.store import Store
from gateway.store.tables import Filing
from gateway.sync.push.outbox import take_next_step


def print_authored(items: list[Authored], as_json: bool, when_empty: str) -> None:
    if as_json:
        print_json([_facts(item) for item in items])
        return
    rows = (
        (i.page.id, i.page.priority, time_text(i.page.at), i.chart or "", i.patient_name, i.writing.title, _standing(i))
        for i in items
    )
    print_table(("ID", "PRIORITY", "WRITTEN", "CHART", "PATIENT", "TITLE", "STATE"), rows, when_empty)


def print_page(item: Authored) -> None:
    preface = [paragraph(f"Patient: {item.patient_name}, chart {item.chart}. State: {_standing(item)}.")]
    if item.changed_evidence:
        preface.append(paragraph("Warning: this evidence has changed since it was written:", *item.changed_evidence))
    print(markdown(Page("", item.writing.title, (*preface, *authored_lines(item.page)))), end="")


def print_filings(filings: list[Filing], as_json: bool) -> None:
    if as_json:
        print_json([_filing_facts(filing) for filing in filings])
        return
    rows = (
        (
            f.page,
            time_text(f.approved_at),
            "yes" * (f.state in NEEDS_A_PERSON),
            filing_text(f),
            f.problem,
        )
        for f in filings
    )
    print_table(("ID", "APPROVED", "NEEDS A PERSON", "STATE", "PROBLEM"), rows, "The outbox is empty.")


def file_and_tell(store: Store, document: str, id: str) -> None:
    take_next_step(store, id)
    item = show_authored(store, operator(), document, id)
    print(f"{id} is {_standing(item)}.")
    if item.filing and item.filing.problem:
        notify(f"error: {item.filing.problem}")
        raise typer.Exit(1)


def _standing(item: Authored) -> str:
    parts = [item.page.status]
    if item.filing:
        parts.append(filing_text(item.filing))
    elif item.page.status == "approved":
        parts.append("not filed, since no EHR knows this patient")
    if item.needs_amending:
        parts.append(f"needs amending: {item.needs_amending}")
    elif item.changed_evidence and item.awaits_review:
        parts.append("its evidence has changed")
    return "; ".join(parts)


def _facts(item: Authored) -> dict[str, object]:
    page = item.page
    return {
        "id": page.id,
        "version": page.number,
        "patient": item.chart,
        "name": item.patient_name,
        "priority": page.priority,
        "status": page.status,
        "title": item.writing.title,
        "about": page.key,
        "at": page.at,
        "by": page.writer,
        "awaits_review": item.awaits_review,
        "evidence": [citation.reference for citation in numbered_citations(item.writing.lines)],
        "changed_evidence": [citation.reference for citation in item.changed_evidence],
        "filing": item.filing and _filing_facts(item.filing),
    }


def _filing_facts(filing: Filing) -> dict[str, object]:
    shown = {"page", "target", "patient", "encounter", "state", "reference", "problem", "approved_by", "approved_at"}
    return filing.model_dump(include=shown) | {"needs_a_person": filing.state in NEEDS_A_PERSON}
