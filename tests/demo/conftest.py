from contextlib import ExitStack

import httpx
import pytest

from gateway.demo.practice_ehr import running_ehr
from tests.demo.rehearsal import JSON, sign_in, ward


@pytest.fixture(scope="module")
def servers():
    with ExitStack() as stack:
        yield {name: stack.enter_context(running_ehr(name)) for name in ("plain", "epic", "oracle")}


@pytest.fixture
def connect(servers):
    """Give a server holding only the ward, and a signed-in client. Servers are slow to stop, so they are reused."""
    with httpx.Client(headers={"Accept": JSON}, trust_env=False) as http:

        def connect_to(behaviour, scopes=None):
            ehr = servers[behaviour]
            reset(ehr)
            http.base_url = ehr.url
            sign_in(ehr, http, scopes)
            return ehr, http

        yield connect_to


def reset(ehr):
    vars(ehr).update(vars(type(ehr)(ehr.behaviour)), url=ehr.url)
    ehr.put(*ward())
