"""Searches of one type: which of them a behaviour allows, and what they find."""

import re
from urllib.parse import urlencode

from fhir_mapping.exact_json import Json
from fhir_mapping.times import sortable
from gateway.demo.practice_ehr.behaviours import Behaviour, TypeRules
from gateway.demo.practice_ehr.calls import Call
from gateway.demo.practice_ehr.criteria import Criterion, criterion, meeting
from gateway.demo.practice_ehr.pages import Query, Results
from gateway.demo.practice_ehr.records import Version
from gateway.demo.practice_ehr.refusals import (
    MissingParameter,
    Refusal,
    TooManyMatches,
    UnknownCategory,
    issue,
    outcome_of,
)


def search(call: Call, resource_type: str) -> Json:
    page_id = call.request.query_params.get(call.behaviour.search.page_parameter)
    if page_id is None:
        return _bundle(call, _results(call, resource_type), start=0)
    if call.ehr.faults.expires_page():
        call.ehr.pages.forget(page_id)
    results, start = call.ehr.pages.recall(page_id)
    if (resource_type, call.query) != (results.resource_type, _next_query(call, results, page_id)):
        raise Refusal(resource_type, "the next link has been altered", "follow it unchanged")
    return _bundle(call, results, start)


def _results(call: Call, resource_type: str) -> Results:
    rules = call.behaviour.rules_for(resource_type)
    filters, ignored = _known_and_ignored(call.behaviour, resource_type, call.query)
    matches = _matches(call, resource_type, filters)
    warnings = _warnings(call, "ignored_parameter", "not-supported", f"ignored {ignored}") if ignored else []
    if resource_type in call.ehr.faults.withheld:
        matches = matches[1::2]
        warnings += _warnings(call, "partial", "incomplete", "some results have been withheld")
    if not matches and "no_results" in call.behaviour.warning_numbers:
        warnings += _warnings(call, "no_results", "not-found", "the search found nothing")
    unpaged, paged = _arranged(rules, matches)
    return Results(resource_type, call.query, unpaged, paged, _page_size(rules, call.query), warnings)


def _known_and_ignored(behaviour: Behaviour, resource_type: str, query: Query) -> tuple[Query, str]:
    known = behaviour.parameters_of(resource_type)
    unknown = ", ".join(name for name, _ in query if name not in (*known, "_count"))
    if unknown and not behaviour.search.ignores_unknown_parameters:
        raise Refusal(resource_type, f"unknown search parameter {unknown}", f"use {', '.join(known)}")
    return [(name, value) for name, value in query if name in known], unknown


def _matches(call: Call, resource_type: str, filters: Query) -> list[Version]:
    rules = call.behaviour.rules_for(resource_type)
    criteria = [criterion(name, value) for name, value in filters]
    _check_needs(rules, resource_type, filters)
    _check_categories(rules, resource_type, criteria)
    _check_last_updated(call.behaviour, resource_type, filters)
    matches = meeting(criteria, call.ehr.records.candidates(resource_type, _only_patient(criteria)))
    if rules.max_matches and len(matches) > rules.max_matches:
        raise TooManyMatches(resource_type, f"more than {rules.max_matches} match", "narrow the search")
    return matches


def _check_needs(rules: TypeRules, resource_type: str, filters: Query) -> None:
    if rules.needs and not any(needed.issubset(dict(filters)) for needed in rules.needs):
        choices = ", or ".join(" and ".join(sorted(needed)) for needed in rules.needs)
        raise MissingParameter(resource_type, "a required search parameter is missing", f"give {choices}")


def _check_categories(rules: TypeRules, resource_type: str, criteria: list[Criterion]) -> None:
    asked = {code for criterion in criteria if criterion.parameter == "category" for code in criterion.codes}
    if rules.categories and not asked.issubset(rules.categories):
        raise UnknownCategory(resource_type, "unknown category", f"use {', '.join(rules.categories)}")


def _check_last_updated(behaviour: Behaviour, resource_type: str, filters: Query) -> None:
    rules = behaviour.rules_for(resource_type)
    for value in (value for name, value in filters if name == "_lastUpdated"):
        if not value.startswith(rules.last_updated_prefixes):
            raise Refusal(resource_type, f"_lastUpdated must start with {' or '.join(rules.last_updated_prefixes)}")
        if behaviour.search.last_updated_needs_time and "T" not in value:
            raise Refusal(resource_type, "_lastUpdated must have a time")
        if clashing := dict(filters).keys() & rules.last_updated_excludes:
            raise Refusal(resource_type, f"_lastUpdated cannot be combined with {min(clashing)}")


def _only_patient(criteria: list[Criterion]) -> str | None:
    return next((each.codes[0] for each in criteria if each.parameter == "patient" and len(each.codes) == 1), None)


def _arranged(rules: TypeRules, matches: list[Version]) -> tuple[list[Version], list[Version]]:
    """Those that land on the first page whatever its size, and the rest."""
    if rules.newest_first:
        matches = sorted(matches, key=lambda match: max(map(sortable, match.codes("date")), default=""), reverse=True)
    unpaged = [match for match in matches if rules.unpaged_category in match.codes("category")]
    return unpaged, [match for match in matches if rules.unpaged_category not in match.codes("category")]


def _page_size(rules: TypeRules, query: Query) -> int:
    text = dict(query).get("_count", str(rules.default_count))
    if not re.fullmatch("[0-9]{1,9}", text):
        raise Refusal("_count", "must be a whole number of at most nine digits")
    return min(int(text), rules.max_count)


def _warnings(call: Call, kind: str, issue_type: str, text: str) -> list[Json]:
    # Assumed: where a warning has a number, nothing else tells its kind.
    numbered = [issue("warning", "processing", text, number) for number in call.behaviour.warning_numbers.get(kind, ())]
    return numbered or [issue("warning", issue_type, text)]


def _bundle(call: Call, results: Results, start: int) -> Json:
    page = results.page_from(start)
    entries = [_entry(call, version) for version in page]
    if results.warnings:
        entries.append({"resource": outcome_of(*results.warnings), "search": {"mode": "outcome"}})
    totals = {"matches": {"total": results.total}, "page": {"total": len(page)}, "absent": {}}
    bundle = {"resourceType": "Bundle", "type": "searchset", **totals[call.behaviour.search.total]}
    # FHIR's JSON allows no empty arrays.
    return bundle | {"link": _links(call, results, start)} | ({"entry": entries} if entries else {})


def _entry(call: Call, version: Version) -> Json:
    full_url = f"{call.base_url}/{version.reference}"
    return {"fullUrl": full_url, "resource": call.shown(version), "search": {"mode": "match"}}


def _links(call: Call, results: Results, start: int) -> list[Json]:
    links = [{"relation": "self", "url": str(call.request.url)}]
    end = start + results.page_size
    if start < end < len(results.paged):
        query = _next_query(call, results, call.ehr.pages.remember(results, end))
        links.append({"relation": "next", "url": f"{call.base_url}/{results.resource_type}?{urlencode(query)}"})
    return links


def _next_query(call: Call, results: Results, page_id: str) -> Query:
    return [*results.query, (call.behaviour.search.page_parameter, page_id)]
