"""The gateway's HTTP application."""

from importlib.metadata import version

from fastapi import FastAPI, HTTPException


def create_app() -> FastAPI:
    # The interactive documentation pages are off because they load their scripts from a CDN.
    app = FastAPI(title="Chartgate", version=version("chartgate"), docs_url=None, redoc_url=None)

    @app.get("/health")
    def health() -> dict[str, str]:
        """Answers once the gateway takes messages."""
        return {"status": "ok"}

    @app.api_route("/api/{path:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"], include_in_schema=False)
    def refuse(path: str) -> None:
        raise HTTPException(401, "credentials are required", headers={"WWW-Authenticate": "Bearer"})

    return app
