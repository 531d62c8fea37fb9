"""The operator's console: three static files. Its data comes from the routes that need a token."""

from functools import cache
from importlib.resources import files

from starlette.requests import Request
from starlette.responses import Response

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_HEADERS = {
    # A certificate opens from a blob, which inherits this policy and has its styles inline.
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; "
        "frame-ancestors 'none'; form-action 'none'"
    ),
    "Cache-Control": "no-cache",
}


@cache
def _content(name: str) -> bytes:
    return files(__name__).joinpath(name).read_bytes()


async def page(request: Request) -> Response:
    name = request.scope["path"].lstrip("/") or "console.html"
    return Response(_content(name), 200, _HEADERS, _TYPES[name.rpartition(".")[2]])
