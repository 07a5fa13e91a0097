"""The sandbox as this site has set it up."""

from fhir_mapping.errors import ChartgateError
from gateway.agents.sandbox.launcher import Sandbox
from gateway.store.store import Store


def site_sandbox(store: Store) -> Sandbox:
    return Sandbox(store.settings.agents.skill_plugins(store.home))


def may_run_agents(store: Store, sandbox: Sandbox) -> bool:
    return sandbox.confines or store.settings.agents.allow_unconfined


def confining_sandbox(store: Store) -> Sandbox:
    if may_run_agents(store, sandbox := site_sandbox(store)):
        return sandbox
    sandbox.close()
    cause = "this host cannot confine an agent, which takes Linux and libseccomp"
    raise ChartgateError("the sandbox", cause, "to run agents anyway, set agents.allow_unconfined")
