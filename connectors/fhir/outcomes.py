"""What a FHIR server's refusals and warnings mean."""

from contextlib import suppress
from dataclasses import dataclass

import httpx

from connectors.failures import ConnectorError, Declined, NotSent, OutcomeUnknown
from connectors.fhir.profiles import OutcomeCodes
from fhir_mapping.exact_json import decode
from fhir_mapping.wording import clip, codes, concept_text, one_line


class Forbidden(Declined):
    """The server has it, or may have, and will not give it to this client."""


class Gone(Declined):
    """The server says that it no longer has this."""


class NotFound(Gone):
    """The server says that it has no such thing, which is also how some hide one."""


class Conflict(Declined):
    """Someone else has changed the resource since the version that we named."""


@dataclass(frozen=True)
class Issue:
    severity: str
    kind: str
    vendor_codes: frozenset[str]
    text: str

    def leaves_doubt(self, known: OutcomeCodes) -> bool:
        """Whether an answer that carries this may lack results."""
        is_remark = self.severity == "information" and self.kind not in ("incomplete", "suppressed")
        return not is_remark and self.vendor_codes.isdisjoint(known.no_results)


def issues_in(outcome: bytes) -> list[Issue]:
    with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return [
            Issue(
                issue.get("severity", ""),
                issue.get("code", ""),
                frozenset(codes(issue.get("details"))),
                one_line(concept_text(issue.get("details")) or issue.get("diagnostics") or issue.get("code", "")),
            )
            for issue in decode(outcome)["issue"]
        ]
    return []


def failure(response: httpx.Response, where: str, known: OutcomeCodes) -> ConnectorError:
    issues, status = issues_in(response.content), response.status_code
    cause = f"HTTP {status}: {clip('; '.join(issue.text for issue in issues), 300) or response.reason_phrase}"
    if status == 410 or any(issue.vendor_codes & (known.deleted | known.page_expired) for issue in issues):
        return Gone(where, cause)
    if status == 404 and issues:  # Without an OperationOutcome it may be a proxy's.
        return NotFound(where, cause)
    # A proxy may answer 408 for a request that the server went on to commit.
    kinds = {401: NotSent, 403: Forbidden, 408: OutcomeUnknown, 409: Conflict, 412: Conflict, 429: NotSent}
    return kinds.get(status, Declined if response.is_client_error else OutcomeUnknown)(where, cause)
