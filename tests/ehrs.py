"""A gateway that is signed in to a practice EHR, in each of its behaviours."""

from datetime import UTC, datetime

import pytest

from gateway.demo.practice_ehr import running_ehr
from gateway.settings.exchange import SourceSettings
from gateway.store.store import Store
from gateway.sync.charting import Tally
from gateway.sync.client_keys import create_key, jwks
from gateway.sync.pull.landing import Observer
from gateway.sync.pull.passes import Wanted, pull
from tests.samples import OPERATOR, patient, resources

VISIT = {
    "resourceType": "Encounter",
    "id": "visit",
    "status": "in-progress",
    "class": {"code": "IMP"},
    "subject": {"reference": "Patient/ada"},
}


class Site:
    def __init__(self, store, ehr, behaviour):
        self.store, self.ehr, self.behaviour = store, ehr, behaviour
        self.notices = []
        create_key(store.home, "ES384", datetime.now(UTC))
        self.register()
        self.configure()

    def register(self, **options):
        self.ehr.register("gateway", jwks=jwks(self.store.home), **options)

    def configure(self, **options):
        usual = {"url": self.ehr.url, "client_id": "gateway", "patients": ["ada"], "requests_per_second": 2000}
        self.store.settings.sources["ehr"] = SourceSettings(**usual | options)

    def pull(self, **wanted):
        return pulled(self.store, "ehr", self.notices, **wanted)

    def charted(self, resource_type):
        return {resource["id"]: resource for resource in resources(self.store, "ada", resource_type)}


def pulled(store, source, notices=None, **wanted):
    steps, notices = [], [] if notices is None else notices
    pull(store, OPERATOR, source, Wanted(**wanted), Observer(steps.append, notices.append))
    totals = (sum(getattr(step, name) for step in steps) for name in ("changed", "unchanged", "refused"))
    return Tally(*totals, [problem for step in steps for problem in step.problems])


def only(*behaviours):
    return pytest.mark.parametrize("behaviour", behaviours)


@pytest.fixture(params=["plain", "epic", "oracle"])
def behaviour(request):
    return request.param


@pytest.fixture
def site(behaviour, migrated_home, clock):
    with running_ehr(behaviour) as ehr, Store(migrated_home, clock) as store:
        ehr.put(patient(), VISIT)
        yield Site(store, ehr, behaviour)
