"""Starts the stack, keeps it running, and leaves nothing behind."""

import os
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

import httpx
import psutil
from pydantic import SecretStr

from modelyard._domain.errors import Unavailable
from modelyard._domain.pipeline import SERVICES
from modelyard._runtime.exit_hook import ExitHook
from modelyard._runtime.logging import configure_logging
from modelyard._runtime.processes import marked, stop
from modelyard._runtime.settings import config_file
from modelyard._runtime.sockets import listen, listen_on_free_port
from modelyard_cli.launcher import orphans
from modelyard_cli.launcher.child import Child
from modelyard_cli.launcher.home import Connection, Home, Identity
from modelyard_cli.launcher.nats_program import find_nats_server
from modelyard_cli.launcher.nats_server import evaluator_url, nats_command, services_url
from modelyard_cli.launcher.privacy import keep_private
from modelyard_cli.launcher.settings import LauncherSettings, check_settings
from modelyard_cli.launcher.supervisor import Supervisor
from modelyard_gateway.settings import GatewaySettings

_MARK = "MODELYARD_STACK"
_START_SECONDS = 300.0
_STOP_SECONDS = 10.0
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

Say = Callable[[str], None]


@contextmanager
def running_stack(settings: LauncherSettings, say: Say, *, temporary: bool = False) -> Iterator[Connection]:
    check_settings()
    home = Home(settings.home.resolve())
    keep_private(home.path)
    configure_logging("launcher", "error")
    with home.locked(), ExitStack() as resources:
        home.connection_file.unlink(missing_ok=True)
        stop(marked(_MARK, str(home.path)), grace_seconds=2)  # What a killed launcher left.
        resources.callback(ExitHook('"$@"', sys.executable, "-P", "-m", orphans.__name__, os.getpid()).cancel)
        stack = _Stack(settings, home, resources, say)
        try:
            connection = stack.start().model_copy(update={"temporary": temporary})
            home.save_connection(connection)
            yield connection
        finally:
            with _uninterrupted():
                home.connection_file.unlink(missing_ok=True)
                stack.stop()


class _Stack:
    def __init__(self, settings: LauncherSettings, home: Home, resources: ExitStack, say: Say) -> None:
        self._settings = settings
        self._home = home
        self._resources = resources
        self._temporary = resources.enter_context(home.temporary_folder())
        self._say = say
        self._nats: list[Child] = []
        self._services: list[Child] = []
        self._supervisor: Supervisor | None = None

    def start(self) -> Connection:
        settings, identity = self._settings, self._home.identity()
        gateway = self._resources.enter_context(self._gateway_listener(identity))
        identity.gateway_port = gateway.getsockname()[1]
        probes = {name: self._probe_listeners() for name in SERVICES if name != "gateway"}
        listeners = {"gateway": [gateway] * settings.service_replicas, **probes}
        is_external = "nats_url" in settings.model_fields_set
        nats_url = settings.nats_url.get_secret_value() if is_external else self._start_nats(identity)
        self._home.save_identity(identity)
        if admin_key := GatewaySettings.load().admin_key:
            identity.admin_key = admin_key.get_secret_value()
        if settings.predictor_key:
            identity.predictor_key = settings.predictor_key.get_secret_value()
        shared = {"MODELYARD_NATS_URL": nats_url, "MODELYARD_PREDICTOR_KEY": identity.predictor_key}
        own = {
            "gateway": {"MODELYARD_ADMIN_KEY": identity.admin_key},
            "deployer": {"MODELYARD_GATEWAY_URL": _url(gateway)},
        }
        for name in SERVICES:
            for number, listener in enumerate(listeners[name], start=1):
                self._start_service(name, number, listener, shared | own.get(name, {}))
        self._wait_until_healthy()
        on_bus = settings.model_copy(update={"nats_url": SecretStr(nats_url)})
        self._supervisor = Supervisor(self._services, None if is_external else self._nats[0], on_bus, self._say)
        self._supervisor.start()
        urls = {name: list(dict.fromkeys(map(_url, sockets))) for name, sockets in listeners.items()}
        return Connection(
            nats_url=nats_url,
            evaluator_nats_url=None if is_external else evaluator_url(identity),
            gateway_url=_url(gateway),
            api_key=identity.admin_key,
            services=urls,
        )

    def stop(self) -> None:
        if self._supervisor:
            self._supervisor.stop()
        # NATS goes last, so that the services can hand their work back.
        stop(_processes(self._services), _STOP_SECONDS)
        nats = _processes(self._nats)
        stop([process for process in marked(_MARK, str(self._home.path)) if process not in nats], grace_seconds=3)
        stop(nats, _STOP_SECONDS)
        for child in (*self._services, *self._nats):
            child.close()

    def _gateway_listener(self, identity: Identity) -> socket.socket:
        if self._settings.model_fields_set & {"host", "port"}:
            return listen(self._settings.host, self._settings.port)
        return listen_on_free_port(identity.gateway_port)

    def _probe_listeners(self) -> list[socket.socket]:
        return [self._resources.enter_context(listen_on_free_port()) for _ in range(self._settings.service_replicas)]

    def _environment(self) -> dict[str, str]:
        home, config = str(self._home.path), config_file()
        takes_turns = self._settings.take_turns or "take_turns" not in self._settings.model_fields_set
        return {
            **os.environ,
            "MODELYARD_HOME": home,
            # By name, because the file may itself have moved the home, where the services would look for it.
            "MODELYARD_CONFIG": str(config) if config.exists() else "",
            "MODELYARD_TAKE_TURNS": str(takes_turns),
            "TMPDIR": self._temporary,
            _MARK: home,
            orphans.LAUNCHER_PID: str(os.getpid()),
        }

    def _start_nats(self, identity: Identity) -> str:
        program = find_nats_server(self._settings.nats_server, self._say)
        with listen_on_free_port(identity.nats_port) as free:
            identity.nats_port = free.getsockname()[1]
        command = nats_command(program, self._home.path, identity)
        child = Child("nats-server", command, self._environment(), self._home.path / "logs" / "nats-server.log")
        child.start()
        self._nats.append(child)
        return services_url(identity)

    def _start_service(self, name: str, number: int, listener: socket.socket, variables: dict[str, str]) -> None:
        environment = self._environment() | variables
        label = name if number == 1 else f"{name}-{number}"
        command = [sys.executable, "-P", "-m", "modelyard_cli", "service", name]
        child = Child(label, command, environment, self._home.path / "logs" / f"{label}.log", listener)
        child.start()
        self._services.append(child)

    def _wait_until_healthy(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        with httpx.Client(timeout=1, trust_env=False) as http:
            for service in self._services:
                while not _is_healthy(http, service):
                    for child in (*self._nats, *self._services):
                        if child.process.poll() is not None:
                            raise Unavailable(f"{child.name} could not start: {child.exit_reason()} (see {child.log})")
                    if time.monotonic() > deadline:
                        raise Unavailable(f"{service.name} is not ready: {service.exit_reason()} (see {service.log})")
                    time.sleep(0.05)


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return str(httpx.URL(scheme="http", host={"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port=port))


def _is_healthy(http: httpx.Client, child: Child) -> bool:
    with suppress(httpx.HTTPError):
        return child.listener is not None and http.get(f"{_url(child.listener)}/healthz").is_success
    return False


def _processes(children: list[Child]) -> list[psutil.Process]:
    return [psutil.Process(child.process.pid) for child in children if child.process.poll() is None]


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """A second Ctrl-C must not cut the clean-up short."""
    previous = {number: signal.signal(number, signal.SIG_IGN) for number in STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
