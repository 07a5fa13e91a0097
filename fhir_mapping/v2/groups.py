"""Which segments belong together. A segment that nothing here knows never ends a group."""

from bisect import bisect_right
from dataclasses import dataclass, field

from fhir_mapping.v2.wire.reader import Segment, check_size

_ORDER_DETAILS = frozenset({"TQ1", "RXO", "RXE", "RXD", "RXA", "RXR", "RXC"})
_SCHEDULED_RESOURCES = frozenset({"RGS", "AIS", "AIG", "AIL", "AIP"})
_TAKES_NOTES = frozenset(
    {
        "PID",
        "PV1",
        "ORC",
        "OBR",
        "OBX",
        "SPM",
        "RXO",
        "RXE",
        "RXD",
        "RXA",
        "TXA",
        "SCH",
        "IAM",
        "AIS",
        "AIG",
        "AIL",
        "AIP",
    }
)


@dataclass(slots=True)
class Group:
    """Segments by name, each name's in the order sent."""

    segments: dict[str, list[Segment]] = field(default_factory=dict)

    def add(self, segment: Segment) -> None:
        self.segments.setdefault(segment.name, []).append(segment)

    def all(self, name: str) -> list[Segment]:
        return self.segments.get(name, [])

    def first(self, name: str) -> Segment | None:
        return self.segments[name][0] if name in self.segments else None

    def field(self, name: str, number: int) -> str:
        return self.segments[name][0].field(number) if name in self.segments else ""


@dataclass(slots=True)
class SpecimenGroup:
    spm: Segment
    observations: list[Segment] = field(default_factory=list)


@dataclass(slots=True)
class Order(Group):
    """An ORC, an OBR or both, with their details, observations and specimens."""

    specimens: list[SpecimenGroup] = field(default_factory=list)

    def below(self, segment: Segment, name: str) -> Segment | None:
        """The first segment of this name after the given one."""
        candidates = self.all(name)
        position = bisect_right(candidates, segment.line, key=lambda candidate: candidate.line)
        return candidates[position] if position < len(candidates) else None

    def governing(self, name: str) -> list[Segment]:
        """Timing, routes and components are sent for the request and again for the pharmacy's encoding, which wins."""
        rxe, event = self.first("RXE"), self.first("RXD") or self.first("RXA")
        before_event = [each for each in self.all(name) if not event or each.line < event.line]
        return [each for each in before_event if rxe and each.line >= rxe.line] or before_event


@dataclass(slots=True)
class PatientGroup(Group):
    """One PID with all that follows it. Its own segments are those that belong to no order."""

    orders: list[Order] = field(default_factory=list)
    specimens: list[SpecimenGroup] = field(default_factory=list)
    """Those that belong to no order."""
    notes: dict[Segment, list[Segment]] = field(default_factory=dict)


def by_patient(segments: list[Segment]) -> list[list[Segment]]:
    """The segments of each PID group. Those above a lone PID are that patient's; above several, nobody's."""
    starts = [segment.line for segment in segments if segment.name == "PID"]
    if len(starts) == 1:
        return [segments]
    return [segments[start:end] for start, end in zip(starts, [*starts[1:], None], strict=False)]


def by_attendee(segments: list[Segment]) -> list[list[Segment]]:
    """In a scheduling message all patients share what stands above the first of them, and the resources below."""
    resources_start = next((each.line for each in segments if each.name in _SCHEDULED_RESOURCES), len(segments))
    starts = [each.line for each in segments if each.name == "PID"]
    if len(starts) < 2 or starts[-1] > resources_start:
        return by_patient(segments)
    shared_above, shared_below = segments[: starts[0]], segments[resources_start:]
    # Each patient gets a copy of what is shared, so the limit on size applies to the copies together.
    check_size(len(starts) * sum(len(field) + 100 for each in shared_above + shared_below for field in each.fields))
    return [shared_above + own + shared_below for own in by_patient(segments[:resources_start])]


def grouped(segments: list[Segment], specimen_first: bool) -> PatientGroup:
    grouper = _Grouper(specimen_first)
    for segment in segments:
        grouper.place(segment)
    return grouper.finished()


class _Grouper:
    """Walks one patient's segments. In most messages specimens follow their order; in OUL^R22 and R23 they lead."""

    def __init__(self, specimen_first: bool) -> None:
        self._specimen_first = specimen_first
        self._patient = PatientGroup()
        self._order: Order | None = None
        self._leading_specimen: SpecimenGroup | None = None
        self._open_specimen: SpecimenGroup | None = None
        self._annotated: Segment | None = None

    def place(self, segment: Segment) -> None:
        name = segment.name
        if name in _TAKES_NOTES:
            self._annotated = segment
        if name == "OBX":
            if self._open_specimen:
                self._open_specimen.observations.append(segment)
            else:
                (self._order or self._patient).add(segment)
        elif name == "NTE" and self._annotated:
            self._patient.notes.setdefault(self._annotated, []).append(segment)
        elif name == "SPM":
            self._start_specimen(segment)
        elif name in ("ORC", "OBR"):
            self._order_for(segment).add(segment)
        elif name in _ORDER_DETAILS and (self._order or name != "TQ1"):
            (self._order or self._start_order()).add(segment)
        else:
            self._patient.add(segment)

    def finished(self) -> PatientGroup:
        ordered = {specimen.spm for order in self._patient.orders for specimen in order.specimens}
        self._patient.specimens = [specimen for specimen in self._patient.specimens if specimen.spm not in ordered]
        return self._patient

    def _order_for(self, segment: Segment) -> Order:
        """An OBR joins the ORC above it. An ORC joins the OBR above it only in OUL, or if they share a number."""
        order = self._order
        if order is None or segment.name in order.segments or "OBX" in order.segments:
            return self._start_order()
        if segment.name == "ORC" and not (self._specimen_first or _same_order(order, segment)):
            return self._start_order()
        return order

    def _start_order(self) -> Order:
        self._order = Order(specimens=[self._leading_specimen] if self._leading_specimen else [])
        self._open_specimen = None
        self._patient.orders.append(self._order)
        return self._order

    def _start_specimen(self, spm: Segment) -> None:
        self._open_specimen = specimen = SpecimenGroup(spm)
        if self._specimen_first or self._order is None:
            self._order = None
            self._leading_specimen = specimen if self._specimen_first else None
            self._patient.specimens.append(specimen)
        else:
            self._order.specimens.append(specimen)


def _same_order(order: Order, orc: Segment) -> bool:
    """Whether an ORC that follows an OBR with no results yet gives no number that contradicts it."""
    numbers = [(order.field("OBR", number), orc.field(number)) for number in (2, 3)]
    return "OBR" in order.segments and all(ours == theirs for ours, theirs in numbers if ours and theirs)
