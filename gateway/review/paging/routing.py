"""Who is paged."""

from gateway.review.paging.locations import is_within
from gateway.settings.paging import PagingSettings, RecipientSettings


def recipients_for(paging: PagingSettings, places: list[str], code: str = "") -> list[str]:
    """The first of these that there are: the code's teams, the location's recipients, the defaults, the fallback."""
    covering = {name: each for name, each in paging.recipients.items() if _covers(each, places)}
    teams = [name for name, each in covering.items() if _takes(each, code)]
    local = [name for name, each in covering.items() if each.locations and not each.codes]
    defaults = [name for name, each in covering.items() if not each.codes and name != paging.last_resort]
    return teams or local or defaults or [paging.last_resort]


def _covers(recipient: RecipientSettings, places: list[str]) -> bool:
    return not recipient.locations or any(is_within(places, location) for location in recipient.locations)


def _takes(recipient: RecipientSettings, code: str) -> bool:
    return bool(code) and any(taken.casefold() in ("*", code.casefold()) for taken in recipient.codes)
