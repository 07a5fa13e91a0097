"""A practice EHR with two patients, and the little that a client needs to talk to it."""

import time
from base64 import b64encode
from uuid import uuid4

from joserfc import jwt
from joserfc.jwk import ECKey

JSON = "application/fhir+json"
KEY = ECKey.generate_key("P-384", {"kid": "first"})
VENDORS = ("epic", "oracle")
TEXT = b"Potassium is 6.1 mmol/L."


def key_set(*keys):
    return {"keys": [key.as_dict(private=False) for key in keys]}


def token_url(ehr):
    return ehr.url.replace("/fhir", "/oauth2/token")


def token_form(ehr, scope="system/Patient.read", key=KEY, header=(), seconds=240, **claims):
    usual = {"iss": "app", "sub": "app", "aud": token_url(ehr), "jti": str(uuid4()), "exp": int(time.time()) + seconds}
    header = {"alg": "ES384", "typ": "JWT", "kid": key.kid} | dict(header)
    return {
        "grant_type": "client_credentials",
        "scope": scope,
        "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
        "client_assertion": jwt.encode(header, usual | claims, key, algorithms=[header["alg"]]),
    }


def sign_in(ehr, http, scopes=None, client_id="app"):
    ehr.register(client_id, jwks=key_set(KEY), scopes=scopes)
    everything = [f"system/{name}.{access}" for name in ehr.behaviour.types for access in ("read", "write")]
    form = token_form(ehr, " ".join(scopes or everything), iss=client_id, sub=client_id)
    answer = http.post(token_url(ehr), data=form).raise_for_status().json()
    http.headers["Authorization"] = f"Bearer {answer['access_token']}"
    return answer


def link(reference):
    return {"reference": reference}


def concept(code, system="http://loinc.org"):
    return {"coding": [{"system": system, "code": code}]}


def resource(reference, patient=None, **elements):
    resource_type, resource_id = reference.split("/")
    subject = {"subject": link(f"Patient/{patient}")} if patient else {}
    return {"resourceType": resource_type, "id": resource_id} | subject | elements


def result(result_id, patient="ann", category="laboratory", **elements):
    return resource(f"Observation/{result_id}", patient, category=[concept(category)], **elements)


def content(content_type, **elements):
    return [{"attachment": {"contentType": content_type, "data": b64encode(TEXT).decode()} | elements}]


def ward():
    return [
        resource("Patient/ann", name=[{"given": ["Ann"], "family": "Lee"}], birthDate="1960-05-01"),
        resource("Patient/bob"),
        resource("Practitioner/doctor"),
        resource("Encounter/ann-visit", "ann", status="in-progress"),
        resource("Encounter/ann-cancelled", "ann", status="cancelled"),
        resource("Encounter/bob-visit", "bob", status="finished"),
        resource("Group/ward", member=[{"entity": link("Patient/ann")}]),
    ]


def entries(response, mode="match"):
    found = response.raise_for_status().json().get("entry", ())
    return [entry["resource"] for entry in found if entry["search"]["mode"] == mode]


def ids(response):
    return [match["id"] for match in entries(response)]


def next_url(response):
    return next((each["url"] for each in response.json()["link"] if each["relation"] == "next"), None)


def codes(outcome):
    """Each issue's vendor number or, without one, its FHIR code."""
    return [each["details"]["coding"][0]["code"] if "details" in each else each["code"] for each in outcome["issue"]]


def warnings(response):
    return [code for outcome in entries(response, "outcome") for code in codes(outcome)]


def refusal(response):
    return f"{response.status_code} {codes(response.json())[0]}"
