"""The ways in which the server says no or warns. A behaviour may give a refusal another status, and a number."""

from collections.abc import Mapping

from fhir_mapping.errors import ChartgateError
from fhir_mapping.exact_json import Json

EPIC_NUMBERS = "urn:oid:1.2.840.114350.1.13.0.1.7.2.657369"


def issue(severity: str, issue_type: str, diagnostics: str, number: str | None = None) -> Json:
    details = {"details": {"coding": [{"system": EPIC_NUMBERS, "code": number}]}} if number else {}
    return {"severity": severity, "code": issue_type, **details, "diagnostics": diagnostics}


def outcome_of(*issues: Json) -> Json:
    return {"resourceType": "OperationOutcome", "issue": list(issues)}


class Refusal(ChartgateError):
    status = 400
    issue_type = "invalid"

    def __init__(self, where: str, cause: str, remedy: str = "", headers: Mapping[str, str] | None = None) -> None:
        super().__init__(where, cause, remedy)
        self.headers = headers

    def outcome(self, number: str | None = None) -> Json:
        return outcome_of(issue("error", self.issue_type, str(self), number))


class MissingParameter(Refusal):
    issue_type = "required"


class UnknownCategory(Refusal):
    issue_type = "code-invalid"


class Merged(Refusal):
    status = 301
    issue_type = "informational"


class Unauthenticated(Refusal):
    status = 401
    issue_type = "login"


class Forbidden(Refusal):
    status = 403
    issue_type = "forbidden"


class NotFound(Refusal):
    status = 404
    issue_type = "not-found"


class MethodNotAllowed(Refusal):
    status = 405
    issue_type = "not-supported"


class NotAcceptable(Refusal):
    status = 406
    issue_type = "not-supported"


class Deleted(Refusal):
    status = 410
    issue_type = "deleted"


class PageExpired(Refusal):
    status = 410
    issue_type = "processing"


class MissingVersion(Refusal):
    status = 412
    issue_type = "required"


class StaleVersion(Refusal):
    status = 412
    issue_type = "conflict"


class UnsupportedMediaType(Refusal):
    status = 415
    issue_type = "not-supported"


class InvalidNote(Refusal):
    status = 422
    issue_type = "business-rule"


class TooManyMatches(Refusal):
    status = 422
    issue_type = "too-costly"


class Throttled(Refusal):
    status = 429
    issue_type = "throttled"


class TokenRefusal(Refusal):
    """Answered in OAuth's form (RFC 6749, section 5.2), not FHIR's."""

    error = "unsupported_grant_type"


class InvalidClient(TokenRefusal):
    status = 401
    error = "invalid_client"


class InvalidScope(TokenRefusal):
    error = "invalid_scope"
