"""The scheduling agent answers requests for visits. It sees free times, and nothing of the record."""

from datetime import datetime, time

from msgspec.structs import replace

from connectors.contracts import CalendarConnector, paragraph
from skills.clinics import CLINICS, slot_key
from skills.contract import Chart, Now, Writing, skill
from skills.entries import Booking, VisitRequest
from skills.tables import Tables
from skills.team.pages import open_entries, withdrawn


@skill(reads=("plans", "appointments"), writes=("plans", "appointments", "proposals"))
def book_requested_visits(chart: Chart, calendar: CalendarConnector, tables: Tables, now: Now) -> None:
    """Book the first free slot for each request in the care plan. With none in time, propose that a person find one."""
    for page, request in open_entries(chart, "plans", VisitRequest):
        if request.slot and not chart.open_page("appointments", request.slot):
            _note_cancellation(chart, page, request)
        if request.is_answered:
            continue
        if booking := _booking(chart, calendar, request, tables, now):
            outcome, task = booking.title, "Confirm it with the patient, and enter it in the EHR's schedule."
        else:
            outcome, task = f"No slot is free by {request.by}: {request.about}", "Find the patient a time."
        chart.append(
            replace(page, title=outcome, entry=replace(request, is_answered=True, slot=booking.key if booking else ""))
        )
        chart.append(_proposal(page, request, f"{outcome}. {task}"))


def _note_cancellation(chart: Chart, page: Writing, request: VisitRequest) -> None:
    """It is not booked again against a person's will, but the next worrying reading makes a new request."""
    title = f"Visit cancelled: {request.about}"
    chart.append(replace(page, title=title, expires=None, entry=replace(request, slot="")))
    chart.append(_proposal(page, request, f"{title}. Find the patient another time, or reject this."))


def _proposal(page: Writing, request: VisitRequest, task: str) -> Writing:
    title = f"Proposed follow-up by {request.by}: {request.about}"
    return Writing("proposals", title, (paragraph(task), *page.lines), page.priority, f"follow-up: {request.about}")


def _booking(
    chart: Chart, calendar: CalendarConnector, request: VisitRequest, tables: Tables, now: datetime
) -> Writing | None:
    """A booking that is soon enough stands. One that is not gives way only to a better."""
    until = datetime.combine(request.by, time.max, now.tzinfo)
    coming = [(page, each) for page, each in open_entries(chart, "appointments", Booking) if each.start > now]
    earlier = [(page, each) for page, each in coming if each.about == request.about]
    if in_time := [page for page, each in earlier if each.start <= until]:
        return in_time[0]
    clinics = (name for name, clinic in tables[CLINICS].items() if not clinic.about or request.about in clinic.about)
    free = [(start, clinic) for clinic in clinics for start in calendar.free_slots(clinic, until)]
    if not (slots := [slot for slot in free if all(each.start != slot[0] for _, each in coming)]):
        return None
    start, clinic = min(slots)
    title = f"Visit booked for {start:%a %Y-%m-%d %H:%M}, {clinic} clinic: {request.about}"
    lines = (paragraph(f"The care plan asked for a visit by {request.by}."),)
    booking = Writing("appointments", title, lines, key=slot_key(clinic, start), entry=Booking(request.about, start))
    for page, _ in earlier:
        chart.append(withdrawn(page, f"Brought forward. {title}."))
    chart.append(booking)
    return booking
