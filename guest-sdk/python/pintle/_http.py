"""One blocking exchange over wasi:http. It can be imported only under componentize-py."""

from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from componentize_py_types import Err
from wit_world.imports import outgoing_handler
from wit_world.imports import wasi_http_types as http

from ._context import Response
from ._errors import Invalid, Retry

# The most that one blocking write takes.
_CHUNK = 4096
_SCHEMES = {"http": http.Scheme_Http(), "https": http.Scheme_Https()}


def send(method: str, url: str, headers: Mapping[str, str], body: bytes) -> Response:
    """Messages name only the host, since the rest of a URL may hold a token."""
    try:
        request, host = _request(method, url, headers, body)
    except (Err, KeyError, ValueError):
        raise Invalid("InvalidRequest", "an HTTP request has an illegal method, URL or header") from None
    try:
        with outgoing_handler.handle(request, None) as pending:
            with pending.subscribe() as ready:
                ready.block()
            outcome = pending.get().value
        if isinstance(outcome, Err):
            raise outcome
    except Err as error:
        if isinstance(error.value, http.ErrorCode_HttpRequestDenied):
            raise Retry("HostNotAllowed", f"{method} to {host} is not allowed; see allowedHosts") from None
        cause = getattr(error.value, "value", None) or type(error.value).__name__.removeprefix("ErrorCode_")
        raise Retry("RequestFailed", f"{method} to {host} failed: {cause}") from None
    with outcome.value as response:
        return _read(response)


def _request(method: str, url: str, headers: Mapping[str, str], body: bytes) -> tuple[http.OutgoingRequest, str]:
    parts = urlsplit(url)
    request = http.OutgoingRequest(http.Fields.from_list([(name, value.encode()) for name, value in headers.items()]))
    request.set_method(http.Method_Other(method.upper()))
    request.set_scheme(_SCHEMES[parts.scheme])
    request.set_authority(parts.netloc)
    request.set_path_with_query((parts.path or "/") + (f"?{parts.query}" if parts.query else ""))
    outgoing = request.body()
    with outgoing.write() as stream:
        for start in range(0, len(body), _CHUNK):
            stream.blocking_write_and_flush(body[start : start + _CHUNK])
    http.OutgoingBody.finish(outgoing, None)
    return request, parts.hostname or ""


def _read(response: http.IncomingResponse) -> Response:
    headers: dict[str, str] = {}
    with response.headers() as fields:
        for name, value in fields.entries():
            text = value.decode("latin-1")
            headers[name] = f"{headers[name]}, {text}" if name in headers else text
    body = bytearray()
    # The host has buffered the whole body, so the only error left is its end.
    with response.consume() as incoming, incoming.stream() as stream, suppress(Err):
        while True:
            body += stream.blocking_read(64 * 1024)
    return Response(response.status(), headers, bytes(body))
