"""HTTP handlers: one request, built from the call's arguments."""

from toolrun.handlers.base import Handler, HandlerKind, Host
from toolrun.handlers.http.keys import KEYS
from toolrun.handlers.http.settings import HttpSettings


def _handler(host: Host) -> Handler:
    from toolrun.handlers.http.handler import HttpHandler

    return HttpHandler(host)


KIND = HandlerKind(
    "http",
    KEYS,
    HttpSettings,
    _handler,
    exclusive={key: f'"{key}" is for a handler that has "http"' for key in KEYS if key != "http"},
)
