"""The gateway's HTTP application."""

from importlib.metadata import version

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse

from fhir_mapping.errors import ChartgateError
from gateway.access.policy import Refused
from gateway.store.database import StoreUnavailable
from gateway.store.store import Store
from gateway.web import ehr, messages, paging, patient_reports
from gateway.web.requests import Caller

_STATUSES: dict[type, int] = {Refused: 403, StoreUnavailable: 503}


def create_app(store: Store) -> FastAPI:
    # The interactive documentation pages are off because they load their scripts from a CDN.
    app = FastAPI(title="Chartgate", version=version("chartgate"), docs_url=None, redoc_url=None)
    app.state.store = store
    app.include_router(messages.router)
    app.include_router(patient_reports.router)
    app.include_router(ehr.router)
    app.include_router(paging.router)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers once the gateway takes messages."""
        return {"status": "ok"}

    @app.api_route("/api/{path:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"], include_in_schema=False)
    def unknown(_: Caller) -> None:
        """Which routes exist is not told to a caller without credentials."""
        raise HTTPException(404)

    @app.exception_handler(ChartgateError)
    def explain(_: Request, error: ChartgateError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, _STATUSES.get(type(error), 400))

    return app
