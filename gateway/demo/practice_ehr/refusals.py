"""The ways in which the server says no, each with its HTTP status and FHIR issue type."""

from fhir_mapping.errors import ChartgateError
from fhir_mapping.exact_json import Json


class Refusal(ChartgateError):
    status = 400
    issue_type = "invalid"

    def outcome(self) -> Json:
        issue = {"severity": "error", "code": self.issue_type, "diagnostics": str(self)}
        return {"resourceType": "OperationOutcome", "issue": [issue]}


class NotFound(Refusal):
    status = 404
    issue_type = "not-found"


class MethodNotAllowed(Refusal):
    status = 405
    issue_type = "not-supported"
