"""Listening sockets. A parent opens them and its child inherits them, so that no port can be taken in between."""

import socket

from modelyard._domain.errors import Unavailable
from modelyard._runtime.settings import Settings

_BACKLOG = 1024


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        raise Unavailable(f"cannot listen on {host}:{port}: {error.strerror}", code="port_unavailable") from None


def listen_on_free_port(preferred_port: int = 0, host: str = "127.0.0.1") -> socket.socket:
    """On the preferred port if it is free, so that a restart keeps its address."""
    try:
        return listen(host, preferred_port)
    except Unavailable:
        return listen(host, 0)


def listener_for(settings: Settings) -> socket.socket:
    if settings.listen_fd is None:
        return listen(settings.host, settings.port)
    inherited = socket.socket(fileno=settings.listen_fd)
    inherited.set_inheritable(False)
    return inherited
