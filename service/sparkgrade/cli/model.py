"""The `model` commands, which talk to a running service."""

import json
import os
from pathlib import Path
from typing import Any

import click

from sparkgrade.cli import options
from sparkgrade.errors import SetupError

_TIMEOUT_S = 120

_url = click.option(
    "--url", default="http://127.0.0.1:8000", envvar="SPARKGRADE_URL", help="The service."
)


@click.group()
def model() -> None:
    """Show or change the model of a running service.

    Tokens come from SPARKGRADE_ADMIN_TOKEN or SPARKGRADE_TOKEN.
    """


@model.command()
@_url
@options.station
def show(url: str, station: str | None) -> None:
    """Print the model card."""
    click.echo(json.dumps(_call(url, "/v1/model", station), indent=1))


@model.command()
@click.argument("bundle", metavar="MODEL")
@_url
@options.station
def swap(bundle: str, url: str, station: str | None) -> None:
    """Serve MODEL, a folder on the service's machine, from the next frame on."""
    name = str(Path(bundle).resolve()) if Path(bundle).is_dir() else bundle
    _report(_call(url, "/v1/model/swap", station, {"model": name}))


@model.command()
@_url
@options.station
def rollback(url: str, station: str | None) -> None:
    """Go back to the model before the last swap."""
    _report(_call(url, "/v1/model/rollback", station, {}))


def _report(card: dict[str, Any]) -> None:
    click.echo(
        f"Station {card['station']} serves {card['name']} {card['version']} on {card['device']}"
    )


def _call(url: str, route: str, station: str | None, body: object = None) -> Any:
    from http.client import HTTPException
    from urllib.error import HTTPError
    from urllib.parse import urlencode
    from urllib.request import ProxyHandler, Request, build_opener

    query = f"?{urlencode({'station': station})}" if station else ""
    token = os.environ.get("SPARKGRADE_ADMIN_TOKEN") or os.environ.get("SPARKGRADE_TOKEN")
    try:
        content = None if body is None else json.dumps(body).encode()
        request = Request(
            url.rstrip("/") + route + query, content, {"Content-Type": "application/json"}
        )
        if token:
            request.add_unredirected_header("Authorization", f"Bearer {token.strip()}")
        try:
            # An office proxy has no business seeing the admin token.
            with build_opener(ProxyHandler({})).open(request, timeout=_TIMEOUT_S) as response:
                return json.load(response)
        except HTTPError as refusal:
            with refusal:
                raise SetupError(json.load(refusal)["error"]["message"]) from None
    except (OSError, HTTPException) as error:
        raise SetupError(f"cannot reach {url}: {getattr(error, 'reason', error)}") from None
    except (ValueError, KeyError):
        raise SetupError(f"{url} is not the address of a sparkgrade service") from None
