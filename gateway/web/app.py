"""The gateway's HTTP application."""

from functools import cache, partial
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from gateway.store.store import Store
from gateway.web import cds_hooks, ehr, messages, operations, paging, patient_reports
from gateway.web.api import charts, engineering, events, message_log, worklists
from gateway.web.api.routing import described
from gateway.web.console import chart_pages, engineering_pages, review_pages, sign_in
from gateway.web.guard import Guard
from gateway.web.refusals import EXPECTED, refusal

FOR_PROGRAMS = (worklists, charts, patient_reports, messages, message_log, engineering, events, cds_hooks, ehr, paging)
FOR_PEOPLE = (sign_in, review_pages, chart_pages, engineering_pages)


def create_app(store: Store) -> FastAPI:
    # The interactive documentation pages are off because they load their scripts from a CDN.
    app = FastAPI(title="Chartgate", version=version("chartgate"), docs_url=None, redoc_url=None)
    app.state.store = store
    app.state.is_closing = False
    app.state.provider = sign_in.provider_of(store.settings.http)
    app.state.cds_issuers = cds_hooks.issuers_of(store.settings.http)
    for module in (*FOR_PROGRAMS, operations):
        app.include_router(module.router)
    for module in FOR_PEOPLE:
        app.include_router(module.router, include_in_schema=False)
    app.mount("/static", StaticFiles(packages=[("gateway.web.console", "static")]))
    app.add_middleware(Guard, is_encrypted=store.settings.http.is_encrypted)
    for kind in EXPECTED:
        app.add_exception_handler(kind, refusal)
    app.openapi = cache(partial(described, app.openapi))  # type: ignore[method-assign]

    @app.get("/health", tags=["operations"])
    async def health() -> dict[str, str]:
        """Answers once the gateway takes messages."""
        return {"status": "ok"}

    return app
