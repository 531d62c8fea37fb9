"""Exits with 0 when the service in this container is ready, whether or not it speaks TLS."""

import os
import ssl
import sys
from http.client import HTTPConnection, HTTPException, HTTPSConnection


def is_ready(connection: HTTPConnection) -> bool:
    try:
        connection.request("GET", "/readyz")
        return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False


# The certificate is for the box's own name, and the probe sends no secret.
unchecked = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE
port = int(os.environ.get("SPARKGRADE_PORT") or 8000)
sys.exit(
    not is_ready(HTTPConnection("127.0.0.1", port, timeout=2))
    and not is_ready(HTTPSConnection("127.0.0.1", port, timeout=2, context=unchecked))
)
