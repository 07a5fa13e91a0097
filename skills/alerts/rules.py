"""The names of the alert rules."""

from skills.alerts import early_warning
from skills.alerts.critical_results import rule_for
from skills.alerts.episodes import exemption_for
from skills.alerts.wearables import WEARABLE_ALERTS, silence_rule
from skills.arithmetic.limits import ANALYTES, CRITICAL_LIMITS, Limits
from skills.tables import Tables


def exemptable_rules(tables: Tables) -> list[str]:
    """Our own rules. A sender's critical flag is not one of them."""
    labs = (side for sides in sides_of_lab_rules(tables).values() for side in sides)
    limits = tables[WEARABLE_ALERTS].limits.values()
    wearables = (*(limit.rule for limit in limits), *(silence_rule(limit.metric) for limit in limits))
    return list(dict.fromkeys([*labs, early_warning.RULE, *wearables]))


def sides_of_lab_rules(tables: Tables) -> dict[str, list[str]]:
    """Such as "high potassium" and "low potassium", for "critical potassium"."""
    limits = tables[CRITICAL_LIMITS]
    rules = {rule_for(analyte.name): limits[key] for key, analyte in tables[ANALYTES].items() if key in limits}
    return {rule: [exemption_for(rule, side) for side in _sides(each)] for rule, each in rules.items()}


def _sides(limits: Limits) -> list[str]:
    ages = limits, *limits.children.values()
    edges = {
        "high": [edge for each in ages for edge in (each.above, each.at_or_above)],
        "low": [edge for each in ages for edge in (each.below, each.at_or_below)],
    }
    return [side for side in edges if any(edge is not None for edge in edges[side])]
