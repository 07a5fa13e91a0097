"""Which of a subject's facts an answer rests on. A pick gives nothing when the question would not make sense."""

from collections.abc import Callable

from benchmarks.retrieval.charts import Fact

Pick = Callable[[list[Fact]], list[Fact]]


def every(facts: list[Fact]) -> list[Fact]:
    return facts


def series(facts: list[Fact]) -> list[Fact]:
    return facts if len({fact.days for fact in facts}) > 1 else []


def active(facts: list[Fact]) -> list[Fact]:
    return [fact for fact in facts if fact.status == "active"]


def latest(facts: list[Fact]) -> list[Fact]:
    """Facts that share the time are all the latest."""
    return _tied_for(max, facts, lambda fact: fact.start)


def earliest(facts: list[Fact]) -> list[Fact]:
    return _tied_for(min, facts, lambda fact: fact.start)


def earliest_and_latest(facts: list[Fact]) -> list[Fact]:
    return series(earliest(facts) + latest(facts))


def last_three(facts: list[Fact]) -> list[Fact]:
    """With a tie among them, three results and three occasions would be different answers."""
    newest = sorted(facts, key=lambda fact: fact.start, reverse=True)[:4]
    return newest[:3] if len({fact.start for fact in newest}) == 4 else []


def highest(facts: list[Fact]) -> list[Fact]:
    return _tied_for(max, _comparable(facts), _value)


def lowest(facts: list[Fact]) -> list[Fact]:
    return _tied_for(min, _comparable(facts), _value)


def _comparable(facts: list[Fact]) -> list[Fact]:
    units = {fact.resource.get("valueQuantity", {}).get("unit") for fact in facts}
    return series(facts) if len(units) == 1 and None not in units else []


def _value(fact: Fact) -> float:
    return fact.resource["valueQuantity"]["value"]


def _tied_for(extreme: Callable[..., object], facts: list[Fact], measure: Callable[[Fact], object]) -> list[Fact]:
    best = extreme(map(measure, facts), default=None)
    return [fact for fact in facts if measure(fact) == best]
