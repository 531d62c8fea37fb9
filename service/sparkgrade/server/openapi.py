"""The OpenAPI document behind `/docs`, built from the types that the routes really use."""

from functools import cache
from typing import Any, TypedDict

import msgspec

from sparkgrade import __version__, limits
from sparkgrade.model.result import Result
from sparkgrade.pieces.record import Record
from sparkgrade.readers.options import ReadOptions
from sparkgrade.records.search import Query
from sparkgrade.server.piece_routes import Close, Following, NewOrder, NewPiece
from sparkgrade.server.wire import JsonFrame, Swap, Tags

Json = dict[str, Any]


class Batch(TypedDict):
    frames: list[JsonFrame]


class Results(TypedDict):
    results: list[Result]


class Pieces(TypedDict):
    pieces: list[Record]


class Problem(TypedDict):
    code: str
    message: str


class Error(TypedDict):
    error: Problem


_BINARY = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_FILE = {
    "multipart/form-data": {
        "schema": {"type": "object", "properties": {"file": {"type": "string", "format": "binary"}}}
    }
}
_OBJECT = {"application/json": {"schema": {"type": "object"}}}


def _text(kind: str) -> Json:
    return {kind: {"schema": {"type": "string"}}}


def _json(kind: type) -> Json:
    return {"application/json": {"schema": {"$ref": f"#/components/schemas/{kind.__name__}"}}}


@cache
def document() -> Json:
    kinds = (
        Tags,
        ReadOptions,
        Query,
        Following,
        JsonFrame,
        Batch,
        Swap,
        NewPiece,
        Close,
        NewOrder,
        Results,
        Pieces,
        Error,
    )
    _, schemas = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
    schemas["JsonFrame"]["examples"] = [{"channels": [[1031, 1187], [962, 5210], [1104, 1530]]}]
    tags = schemas.pop("Tags")["properties"]

    reading = schemas.pop("ReadOptions")["properties"] | {"channels": {"type": "string"}}
    search = schemas.pop("Query")["properties"]
    known = (
        tags
        | reading
        | search
        | schemas.pop("Following")["properties"]
        | {"id": {"type": "string"}}
    )

    def route(
        summary: str, answer: Json, *query: str, body: Json | None = None, about: str = ""
    ) -> Json:
        return {
            "summary": summary,
            "description": about,
            "parameters": [
                {"name": name, "in": "query", "schema": known[name].get("anyOf", [known[name]])[0]}
                | ({"in": "path", "required": True} if name == "id" else {})
                for name in query
            ],
            **({"requestBody": {"required": True, "content": body}} if body else {}),
            "responses": {
                "200": {"description": "Done", "content": answer},
                "4XX": {"description": "A mistake in the request", "content": _json(Error)},
                "503": {"description": "`busy`: send it again", "content": _json(Error)},
            },
        }

    classify = route(
        "Grade one frame",
        _json(Result),
        *tags,
        body=_json(JsonFrame) | _BINARY,
        about="Binary pixels are little-endian, with the channels side by side.",
    )
    batch = route(
        "Grade many frames, behind the live ones",
        _json(Results),
        "station",
        "dtype",
        *reading,
        body=_json(Batch) | _BINARY | _FILE,
        about=f"At most {limits.BATCH_FRAMES} frames. Binary frames lie end to end.",
    )
    admin = "Needs the admin token wherever a token is set."
    swap = route("Serve another model", _OBJECT, "station", body=_json(Swap), about=admin)
    order = "The standing order, under which the station cuts its own pieces"
    return {
        "openapi": "3.1.0",
        "info": {"title": "sparkgrade", "version": __version__},
        "paths": {
            "/v1/classify": {"post": classify},
            "/v1/classify/batch": {"post": batch},
            "/v1/pieces": {
                "post": route("Open a piece", _json(Record), body=_json(NewPiece)),
                "get": route("Search the records, newest first", _json(Pieces), *search),
            },
            "/v1/pieces/{id}/close": {
                "post": route(
                    "Close a piece, and get its verdict", _json(Record), "id", body=_json(Close)
                )
            },
            "/v1/pieces/{id}": {
                "get": route("A piece, with its earlier attempts", _json(Record), "id", "attempt")
            },
            "/v1/order": {
                "get": route(order, _OBJECT, "station"),
                "put": route("Set the standing order", _OBJECT, "station", body=_json(NewOrder)),
                "delete": route("End the standing order", _OBJECT, "station"),
            },
            "/v1/verdicts": {
                "get": route(
                    "Verdicts as they come, without end",
                    _text("text/event-stream"),
                    "station",
                    "after",
                )
            },
            "/v1/records.csv": {
                "get": route("Export every record that matches", _text("text/csv"), *search)
            },
            "/v1/certificate": {
                "get": route(
                    "The certificate of a piece or a lot", _text("text/html"), "piece", "lot"
                )
            },
            "/v1/spectrum": {
                "get": route("A piece's spectrum against its grade's", _OBJECT, "piece", "attempt")
            },
            "/v1/live": {
                "get": route("A station's state, as the console shows it", _OBJECT, "station")
            },
            "/v1/frames": {
                "get": route("Live frames as they come, without end", _BINARY, "station")
            },
            "/v1/model": {"get": route("The model card", _OBJECT, "station")},
            "/v1/model/swap": {"post": swap},
            "/v1/model/rollback": {
                "post": route("Go back to the model before", _OBJECT, "station", about=admin)
            },
            "/healthz": {"get": route("Is the process alive?", _OBJECT) | {"security": []}},
            "/readyz": {"get": route("Does it take frames?", _OBJECT) | {"security": []}},
            "/metrics": {"get": route("Prometheus metrics", _text("text/plain"))},
        },
        "security": [{}, {"token": []}],
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
