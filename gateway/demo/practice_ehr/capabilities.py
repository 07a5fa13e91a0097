"""What the server says that it offers, drawn from the same rules that it enforces."""

from datetime import UTC, datetime

from fhir_mapping.exact_json import Json
from gateway.demo.practice_ehr.assertions import ALGORITHMS
from gateway.demo.practice_ehr.behaviours import Behaviour
from gateway.demo.practice_ehr.parameters import KINDS

OAUTH_URIS = "http://fhir-registry.smarthealthit.org/StructureDefinition/oauth-uris"
GROUP_EXPORT = {"name": "export", "definition": "http://hl7.org/fhir/uv/bulkdata/OperationDefinition/group-export"}


def smart_configuration(behaviour: Behaviour, token_url: str) -> Json:
    symmetric = ["client-confidential-symmetric"] if "client_secret_basic" in behaviour.auth.methods else []
    return {
        "token_endpoint": token_url,
        "grant_types_supported": ["client_credentials"],
        "token_endpoint_auth_methods_supported": behaviour.auth.methods,
        "token_endpoint_auth_signing_alg_values_supported": ALGORITHMS,
        "capabilities": ["client-confidential-asymmetric", *symmetric, "permission-v1", "permission-v2"],
    }


def capability_statement(behaviour: Behaviour, base_url: str, token_url: str) -> Json:
    return {
        "resourceType": "CapabilityStatement",
        "status": "active",
        "date": datetime.now(UTC).date().isoformat(),
        "kind": "instance",
        **behaviour.marks,
        "implementation": {"description": "For synthetic patients only; nothing is saved", "url": base_url},
        "fhirVersion": "4.0.1",
        "format": ["xml", "json"] if behaviour.unless_json_is_asked == "xml" else ["application/fhir+json"],
        "rest": [_rest_capability(behaviour, token_url)],
    }


def _rest_capability(behaviour: Behaviour, token_url: str) -> Json:
    return _without_empty_arrays(
        mode="server",
        security={"extension": [{"url": OAUTH_URIS, "extension": [{"url": "token", "valueUri": token_url}]}]},
        resource=[_resource_capability(behaviour, resource_type) for resource_type in sorted(behaviour.types)],
        interaction=[{"code": code} for code in behaviour.bundles],
    )


def _resource_capability(behaviour: Behaviour, resource_type: str) -> Json:
    interactions = behaviour.rules_for(resource_type).interactions
    parameters = behaviour.parameters_of(resource_type) if "search-type" in interactions else []
    return _without_empty_arrays(
        type=resource_type,
        interaction=[{"code": code} for code in interactions],
        versioning="versioned" if behaviour.shows_versions else "no-version",
        updateCreate="update" in interactions and not behaviour.writes.needs_if_match,
        conditionalCreate=False,
        searchParam=[{"name": name, "type": KINDS.get(name, "token")} for name in parameters],
        operation=[GROUP_EXPORT] if resource_type == "Group" and behaviour.export else [],
    )


def _without_empty_arrays(**elements: object) -> Json:
    return {name: value for name, value in elements.items() if value != []}
