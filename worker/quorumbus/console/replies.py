"""JSON replies that keep numbers exact, and their place in the OpenAPI document."""

from collections.abc import Mapping
from typing import Any

import msgspec
from starlette.responses import Response

from quorumbus import values
from quorumbus.analysis.reading import Shown

_REFERENCE = "#/components/schemas/{name}"
_described: set[type] = set()


class Problem(Shown):
    error: str


def reply(body: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(values.encode(body), status, headers, "application/json")


def problem(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return reply(Problem(error=values.clipped(message)), status, headers)


def content(model: type) -> dict[str, Any]:
    _described.add(model)
    return {"content": {"application/json": {"schema": {"$ref": _REFERENCE.format(name=model.__name__)}}}}


def giving(model: type, status: int = 200) -> dict[str, Any]:
    """A route's options. FastAPI can describe only pydantic's models by itself."""
    refused = {"description": "The request was refused, or a server failed", **content(Problem)}
    return {"status_code": status, "responses": {status: content(model), "default": refused}}


def schemas() -> dict[str, Any]:
    models = sorted(_described, key=lambda model: model.__name__)
    return msgspec.json.schema_components(models, ref_template=_REFERENCE)[1]
