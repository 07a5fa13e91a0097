"""A stretch is one Observation: samples of one metric, from one device, on one local day."""

from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import NamedTuple, Self

from fhir_mapping.exact_json import Json
from fhir_mapping.placement import HOME_CATEGORY, HOME_SERIES, WEARABLES
from fhir_mapping.wearables.metrics import METRICS, Metric, rounded
from fhir_mapping.wearables.samples import Sample, milliseconds_of, moment_of
from fhir_mapping.wording import LOINC, codes

Marked = dict[Sample, bool]
"""Samples, each with whether its signal was poor."""

# R4's SampledData needs evenly spaced samples, and has no room for a duration or a mark.
_SAMPLES = "urn:chartgate:samples"
_STATISTICS = "http://terminology.hl7.org/CodeSystem/observation-statistics"
_POOR = "?"


class Statistics(NamedTuple):
    """Of the samples whose signal was good."""

    size: int
    low: Decimal
    high: Decimal
    sum: Decimal

    @property
    def mean(self) -> Decimal:
        return rounded(self.sum / self.size, 2)


@dataclass(frozen=True)
class Stretch:
    """The samples stay packed until they are asked for, since most readers want only the figures."""

    device: str
    day: date
    first: int
    last: int
    size: int
    statistics: Statistics | None
    packed: str

    @classmethod
    def of(cls, device: str, day: date, samples: Marked) -> Self:
        ordered = sorted(samples.items())
        first, last = ordered[0][0].start, ordered[-1][0].start
        packed = " ".join(
            f"{start - first},{end - start},{value}{_POOR * is_poor}" for (start, end, value), is_poor in ordered
        )
        good = [sample.value for sample, is_poor in ordered if not is_poor]
        statistics = Statistics(len(good), min(good), max(good), sum(good, Decimal())) if good else None
        return cls(device, day, first, last, len(samples), statistics, packed)

    @classmethod
    def read(cls, observation: Json) -> Self:
        (extension,) = (each for each in observation["extension"] if each["url"] == _SAMPLES)
        period, packed = extension["extension"][0]["valuePeriod"], extension["extension"][1]["valueString"]
        first, last = (milliseconds_of(datetime.fromisoformat(period[edge])) for edge in ("start", "end"))
        day, device = date.fromisoformat(observation["effectiveDateTime"]), observation["device"]["display"]
        return cls(device, day, first, last, packed.count(" ") + 1, _statistics_in(observation), packed)

    def samples(self) -> Marked:
        found = {}
        for text in self.packed.split():
            offset, duration, value = text.removesuffix(_POOR).split(",")
            start = self.first + int(offset)
            found[Sample(start, start + int(duration), Decimal(value))] = text.endswith(_POOR)
        return found

    def observation(self, id: str, metric: Metric, subject: str) -> Json:
        definition = METRICS[metric]
        period = {"start": moment_of(self.first).isoformat(), "end": moment_of(self.last).isoformat()}
        samples = [{"url": "period", "valuePeriod": period}, {"url": "data", "valueString": self.packed}]
        codings = [{"system": LOINC, "code": definition.loinc}, {"system": HOME_SERIES, "code": metric}]
        return {
            "resourceType": "Observation",
            "id": id,
            "extension": [{"url": _SAMPLES, "extension": samples}],
            "status": "final",
            "category": [{"coding": [{"system": HOME_CATEGORY, "code": WEARABLES}]}],
            "code": {"coding": codings, "text": f"{definition.name}, from the patient's own device"},
            "subject": {"reference": subject},
            "effectiveDateTime": self.day.isoformat(),
            "device": {"display": self.device},
            **(_components(self.statistics, definition.unit) if self.statistics else _ALL_POOR),
        }


_ALL_POOR = {"dataAbsentReason": {"text": "Every sample had a poor signal"}}


def _components(statistics: Statistics, unit: str) -> Json:
    def component(code: str, value: Json) -> Json:
        return {"code": {"coding": [{"system": _STATISTICS, "code": code}]}, **value}

    figures = {"minimum": statistics.low, "average": statistics.mean, "maximum": statistics.high, "sum": statistics.sum}
    ucum = {"unit": unit, "system": "http://unitsofmeasure.org", "code": unit}
    quantities = [component(code, {"valueQuantity": {"value": value, **ucum}}) for code, value in figures.items()]
    return {"component": [component("count", {"valueInteger": statistics.size}), *quantities]}


def _statistics_in(observation: Json) -> Statistics | None:
    if not (parts := {codes(each["code"])[0]: each for each in observation.get("component", ())}):
        return None
    figures = (Decimal(parts[code]["valueQuantity"]["value"]) for code in ("minimum", "maximum", "sum"))
    return Statistics(parts["count"]["valueInteger"], *figures)
