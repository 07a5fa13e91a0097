"""What stands above every page of a chart, so that nobody mistakes whose it is."""

from dataclasses import dataclass

from fhir_mapping.pages.banner import DIED
from fhir_mapping.times import instant, years_between
from gateway.access.policy import Principal
from gateway.memory.pages.demographics import banner, gap_lines, is_withheld
from gateway.memory.pages.listings import lines_of
from gateway.review.paging.locations import places_of
from gateway.review.worklists import Headline, open_on
from gateway.store.directory import Who, who_are
from gateway.store.store import Store


@dataclass(frozen=True)
class Banner:
    patient: Who
    age_years: int | None
    sex: str
    died: str
    location: str
    allergies: list[str]
    are_allergies_withheld: bool
    gaps: list[str]
    """What the sources would not give."""
    alerts: list[Headline]
    proposals: list[Headline]


def patient_banner(store: Store, principal: Principal, chart_id: str) -> Banner:
    with store.read_chart(principal, chart_id, "demographics", page="banner") as chart:
        who, gaps = who_are(chart.session, [chart_id])[chart_id], gap_lines(chart)
        facts = {line.fact.name: line.fact.measures[0].text for line in reversed(banner(chart)) if line.fact}
        born, today = instant(who.birth_date), store.local_now()
        allergies = lines_of(chart, chart.versions(document="allergies", section="current"))
        return Banner(
            patient=who,
            age_years=years_between(born, today) if born and DIED not in facts else None,
            sex=facts.get("Sex", ""),
            died=facts.get(DIED, ""),
            location=next(iter(places_of(chart)), ""),
            allergies=list(dict.fromkeys(line.fact.name if line.fact else line.text for line in allergies)),
            are_allergies_withheld=is_withheld(gaps, "allergies"),
            gaps=[line.text for line in gaps],
            alerts=open_on(chart, "alerts"),
            proposals=open_on(chart, "proposals"),
        )
