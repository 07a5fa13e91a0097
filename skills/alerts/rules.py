"""The names of the alert rules."""

from skills.alerts import early_warning
from skills.alerts.critical_results import rule_for
from skills.alerts.wearables import WEARABLE_ALERTS, silence_rule
from skills.arithmetic.limits import ANALYTES, CRITICAL_LIMITS
from skills.tables import Tables


def exemptable_rules(tables: Tables) -> list[str]:
    """Our own rules. A sender's critical flag is not one of them."""
    labs = (rule_for(analyte.name) for key, analyte in tables[ANALYTES].items() if key in tables[CRITICAL_LIMITS])
    limits = tables[WEARABLE_ALERTS].limits.values()
    wearables = (*(limit.rule for limit in limits), *(silence_rule(limit.metric) for limit in limits))
    return list(dict.fromkeys([*labs, early_warning.RULE, *wearables]))
