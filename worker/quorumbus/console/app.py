"""Puts the routes, the pages and the guard together."""

from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.staticfiles import StaticFiles

from quorumbus.analysis.reading import Shown
from quorumbus.bus.base import BusError
from quorumbus.console import approvals, cases, dead_letters, definitions, intake
from quorumbus.console.guard import Guard
from quorumbus.console.replies import giving, problem, reply, schemas
from quorumbus.console.settings import Console, ConsoleSettings, Shared
from quorumbus.engine.case import UnknownFormat
from quorumbus.engine.states import Refused
from quorumbus.errors import ServerError, SetupError
from quorumbus.events.incoming import BadEvent
from quorumbus.runtime.backend import Backend
from quorumbus.store.connection import REDIS_ERRORS
from quorumbus.store.queries import NotFound

_REFUSALS: dict[type[Exception], tuple[int, str]] = {
    SetupError: (400, ""),
    BadEvent: (400, ""),
    ClientDisconnect: (400, "the request was cut off"),
    NotFound: (404, ""),
    Refused: (409, ""),
    ServerError: (503, ""),
    UnknownFormat: (503, ""),
    BusError: (503, "Kafka failed: "),
    **dict.fromkeys(REDIS_ERRORS, (503, "Redis failed: ")),
}

router = APIRouter()


class Session(Shown):
    prefix: str
    embedded: bool
    user: str | None
    groups: list[str]
    chooses_voter: bool
    topics: list[str]
    cases_with_ballots: int


@router.get("/session", **giving(Session))
async def show_session(console: Shared, request: Request) -> Response:
    """Who is signed in, and what this console is connected to."""
    user = request.user
    return reply(
        Session(
            prefix=console.backend.prefix,
            embedded=console.settings.embedded,
            user=user.name if user else None,
            groups=user.groups if user else [],
            chooses_voter=console.settings.chooses_voter,
            topics=console.topics,
            cases_with_ballots=await console.queries.cases_with_ballots(),
        )
    )


def create_app(backend: Backend, settings: ConsoleSettings) -> FastAPI:
    # FastAPI's own documentation pages load their scripts from a CDN.
    app = FastAPI(
        title="quorumbus",
        version=version("quorumbus"),
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.console = Console(backend, settings)
    for routes in (cases, approvals, definitions, dead_letters, intake):
        app.include_router(routes.router, prefix="/api")
    app.include_router(router, prefix="/api")
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("assets"), html=True))
    for kind in (*_REFUSALS, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _refuse)
    app.add_middleware(Guard, settings=settings)

    document = app.openapi()
    basic = {"basic": {"type": "http", "scheme": "basic"}}
    document["components"] = {"schemas": schemas(), "securitySchemes": basic}
    document["security"] = [{"basic": []}] if settings.users else []
    return app


async def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        return problem(400, "; ".join(f"{found['loc'][1]}: {found['msg']}" for found in error.errors()))
    status, lead = next(_REFUSALS[kind] for kind in type(error).__mro__ if kind in _REFUSALS)
    return problem(status, lead + str(error))
