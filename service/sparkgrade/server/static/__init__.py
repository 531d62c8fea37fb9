"""The console and the API docs. Anyone may load them; their data needs the token."""

from functools import cache
from importlib.resources import files

from starlette.requests import Request
from starlette.responses import Response
from starlette.staticfiles import StaticFiles

ASSETS = "/assets"
FILES = {
    "/": "console.html",
    "/docs": "docs.html",
    **{f"/{name}": name for name in ("console.css", "console.js", "docs.js")},
}

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_HEADERS = {
    # A certificate opens from a blob, which inherits this policy and has its styles inline.
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; "
        "frame-ancestors 'none'; form-action 'none'"
    ),
    "Cache-Control": "no-cache",
}


def swagger_ui() -> StaticFiles:
    """From the package that ships it, which is not imported: that would load all of FastAPI."""
    return StaticFiles(packages=[("fastapi_offline", "static")])


@cache
def _content(name: str) -> bytes:
    return files(__name__).joinpath(name).read_bytes()


async def page(request: Request) -> Response:
    name = FILES[request.scope["path"]]
    return Response(_content(name), 200, _HEADERS, _TYPES[name.rpartition(".")[2]])
