"""A predictor process for each model, on this machine.

What runs is written under the home, and the processes outlive the deployer, so a restarted deployer or a second
one adopts them.
"""

import asyncio
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import structlog

from modelyard._domain.errors import InvalidInput, ModelyardError, Unavailable
from modelyard._domain.names import id_of, model_prefix, reward_prefix, service_name, twin_name
from modelyard._runtime.exit_reason import exit_reason, last_code, tail_of
from modelyard._runtime.gpus import showing_only, visible_gpus
from modelyard._runtime.processes import FROZEN_SECONDS, cpu_seconds, marked, memory_bytes, stop, with_descendants
from modelyard._runtime.sockets import listen_on_free_port
from modelyard._store import open_store
from modelyard._worker.lease import Lease
from modelyard_deployer import machine, prefetch
from modelyard_deployer.backend import GPUS, Deployment, Resources, Server, require, shortage, to_its_end
from modelyard_deployer.entry import Entry
from modelyard_deployer.environment import inherited
from modelyard_deployer.exits import lasting_fault
from modelyard_deployer.gpu_needs import gpu_needs
from modelyard_deployer.placement import NoRoom, Placement, place
from modelyard_deployer.settings import DeployerSettings

log = structlog.get_logger()

_MARK = "MODELYARD_SERVER"
_PREDICTOR = [sys.executable, "-P", "-m", "modelyard_cli", "service", "predictor"]
_PREFETCH = [sys.executable, "-P", "-m", prefetch.__name__]


class LocalBackend:
    heals_itself = False

    def __init__(self, settings: DeployerSettings) -> None:
        self._settings = settings
        self._folder = settings.home / "run" / "servers"
        self._children: dict[str, subprocess.Popen[bytes]] = {}

    def capacity(self) -> Resources:
        return {**machine.capacity(self._settings), GPUS: len(visible_gpus())}

    def obstacle(self, deployment: Deployment, beside: Sequence[Server], *, lasting: bool = False) -> str | None:
        # Other programs may end, but a twin that waited for that would keep its submission's verdicts waiting.
        is_patient = lasting and deployment.name != twin_name(deployment.spec.submission_id)
        try:
            placement = self._place(deployment, {server.name for server in beside}, as_if_alone=is_patient)
        except NoRoom as fault:
            return str(fault)
        return shortage(machine.capacity(self._settings), self._demand(deployment, placement), beside)

    def memory_used(self, name: str) -> int | None:
        entry = self._read(name)
        process = entry.process() if entry else None
        return memory_bytes(with_descendants(process)) if process else None

    async def servers(self) -> list[Server]:
        for child in self._children.values():
            child.poll()  # Collects those that another deployer stopped.
        return [self._server(name, entry) for name, entry in self._entries().items()]

    async def create(self, deployment: Deployment, *leases: Lease, replace: bool = False) -> None:
        if deployment.replicas > 1:
            raise InvalidInput("the local back end runs one replica of a model", code="too_many_replicas")
        old = self._read(deployment.name)
        can_stay = old and old.generation == deployment.spec.generation and old.process() and not old.is_suspended()
        if can_stay and not replace:
            return
        if old:  # Its entry stays, so that nobody else takes its place meanwhile.
            await to_its_end(asyncio.to_thread(self._stop, deployment.name, leases, drain=not replace))
        self._spawn(deployment, old, leases)

    async def wait_ready(self, deployment: Deployment) -> str:
        moved_at = time.monotonic()
        async with httpx.AsyncClient(timeout=1, trust_env=False, verify=False) as http:  # Plain HTTP: load no CAs.
            while (entry := self._read(deployment.name)) and entry.process():
                url = str(httpx.URL(scheme="http", host=self._settings.predictor_host, port=entry.port))
                with suppress(httpx.HTTPError):
                    if (await http.get(f"{url}/healthz")).is_success:
                        return url
                if not entry.is_suspended():
                    moved_at = time.monotonic()
                elif time.monotonic() - moved_at > FROZEN_SECONDS:
                    raise Unavailable("the model server froze as it started", code="server_frozen")
                await asyncio.sleep(0.02)
        child = self._children.get(deployment.name)
        status = await asyncio.to_thread(child.wait) if child else None
        tail = tail_of(self._log(deployment.name), entry.log_start if entry else 0)
        message = f"the model server exited with status {status}: {exit_reason(tail)}"
        raise lasting_fault(status, tail) or Unavailable(message, code=last_code(tail))

    async def remove(self, name: str, *leases: Lease) -> None:
        await to_its_end(asyncio.to_thread(self._remove, name, leases))

    def _server(self, name: str, entry: Entry) -> Server:
        if process := entry.process():
            return Server(name, entry.generation, entry.demand, cpu_seconds=cpu_seconds([process]), devices=entry.gpus)
        tail = tail_of(self._log(name), entry.log_start)
        fault = ModelyardError(exit_reason(tail), code=code) if (code := last_code(tail)) else None
        return Server(name, entry.generation, entry.demand, alive=False, fault=fault, devices=entry.gpus)

    def _remove(self, name: str, leases: Sequence[Lease]) -> None:
        files = [self._path(name).with_suffix(suffix) for suffix in (".log", ".part", ".json")]
        if not any(file.exists() for file in files):
            return
        self._stop(name, leases, drain=True)
        if (submission_id := id_of(name)) and name == service_name(submission_id):
            models, rewards = open_store(self._settings, "models"), open_store(self._settings, "rewards")
            for store, prefix in ((models, model_prefix(submission_id)), (rewards, reward_prefix(submission_id))):
                require(leases)
                store.evict(prefix)
        for file in files:
            require(leases)
            file.unlink(missing_ok=True)

    def _stop(self, name: str, leases: Sequence[Lease], *, drain: bool) -> None:
        """Processes are looked up before the leases are checked, so none of them can be a later holder's."""
        entry = self._read(name)
        if entry and (predictor := entry.process()):
            require(leases)
            # Alone first: it needs its engine while it drains.
            _drain(predictor, self._settings.stop_seconds if drain else 0)
        left = marked(_MARK, str(self._path(name)))
        require(leases)
        stop(left, grace_seconds=2)
        if entry and entry.temporary:
            shutil.rmtree(entry.temporary, ignore_errors=True)
        if child := self._children.pop(name, None):
            child.poll()

    def _place(
        self, deployment: Deployment, beside: Collection[str], prefer: Sequence[str] = (), as_if_alone: bool = False
    ) -> Placement:
        """As if the other servers had gone, and with `as_if_alone` all other programs too."""
        held, leaving = defaultdict[str, float](float), defaultdict[str, float](float)
        for name, entry in self._entries().items():
            for gpu in entry.gpus if name != deployment.name else ():
                (held if name in beside else leaving)[gpu] += entry.gpu_share
        gpus = [gpu.freed(1 if as_if_alone else leaving[gpu.id]) for gpu in visible_gpus()]
        if (allowed := deployment.serving_class.env.get("CUDA_VISIBLE_DEVICES")) is not None:
            gpus = [gpu for gpu in gpus if gpu.id in allowed.replace(" ", "").split(",")]
        needs = gpu_needs(deployment, self._settings) if gpus else None
        return place(deployment.serving_class.gpus, needs, gpus, held, prefer)

    def _demand(self, deployment: Deployment, placement: Placement) -> dict[str, float]:
        on_host = machine.demand(deployment, self._settings, on_gpu=bool(placement.gpus))
        return {**on_host, GPUS: len(placement.gpus) * placement.share}

    def _spawn(self, deployment: Deployment, old: Entry | None, leases: Sequence[Lease]) -> None:
        require(leases)
        name = deployment.name
        try:
            placement = self._place(deployment, self._entries(), prefer=old.gpus if old else ())
        except NoRoom as fault:  # Only for a restart, which does not queue.
            raise Unavailable(f"the model server has no room: {fault}", code="no_gpu") from None
        if placement.gpus:
            log.info("assigned GPUs", name=name, gpus=placement.gpus, share=placement.share)
        elif deployment.serving_class.gpus is None and visible_gpus():
            log.warning("serving on the CPU: the model fits no GPU, or neither vLLM nor a CUDA torch can serve it")
        self._folder.mkdir(parents=True, exist_ok=True)
        with (
            listen_on_free_port(old.port if old else 0, self._settings.predictor_host) as listener,
            self._log(name).open("ab") as log_file,
        ):
            demand, port = self._demand(deployment, placement), listener.getsockname()[1]
            entry = Entry(generation=deployment.spec.generation, demand=demand, port=port)
            entry.gpus, entry.gpu_share = list(placement.gpus), placement.share
            entry.temporary, entry.log_start = tempfile.mkdtemp(prefix="my"), log_file.tell()
            command, env = _PREDICTOR, self._environment(deployment, listener, placement) | {"TMPDIR": entry.temporary}
            if self._settings.store == "s3":
                command, env = _PREFETCH + command, {**os.environ, **env, prefetch.ENVIRONMENT: json.dumps(env)}
            self._write(name, entry, leases)  # Before the process exists, so that no process is ever without an entry.
            child = self._children[name] = subprocess.Popen(
                command,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log_file,
                stderr=log_file,
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )
        entry.pid, entry.started = child.pid, psutil.Process(child.pid).create_time()
        self._write(name, entry, leases)

    def _environment(self, deployment: Deployment, listener: socket.socket, placement: Placement) -> dict[str, str]:
        memory = {"gpu_fraction": placement.fraction, "gpu_cache_bytes": placement.cache_bytes}
        # Where none is known, such as another maker's, only a class can hide them.
        is_counted = deployment.serving_class.gpus is not None or visible_gpus()
        key = self._settings.predictor_key
        return {
            **inherited(os.environ),
            **deployment.serving_class.env,
            **(showing_only([*placement.gpus]) if is_counted else {}),
            **({"MODELYARD_PREDICTOR_KEY": key.get_secret_value()} if key else {}),
            "MODELYARD_STORE": self._settings.store,
            "MODELYARD_HOME": str(self._settings.home),
            "MODELYARD_PREDICTOR_SPEC": deployment.spec.model_copy(update=memory).model_dump_json(),
            "MODELYARD_LISTEN_FD": str(listener.fileno()),
            _MARK: str(self._path(deployment.name)),
            "SPT_NOENV": "1",  # Or vLLM would overwrite the mark when it renames its processes.
        }

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.json"

    def _log(self, name: str) -> Path:
        return self._path(name).with_suffix(".log")

    def _read(self, name: str) -> Entry | None:
        with suppress(FileNotFoundError):
            return Entry.model_validate_json(self._path(name).read_bytes())
        return None

    def _write(self, name: str, entry: Entry, leases: Sequence[Lease]) -> None:
        draft = self._path(name).with_suffix(".part")
        with draft.open("w", encoding="utf-8") as file:
            file.write(entry.model_dump_json())
            file.flush()
            os.fsync(file.fileno())
        require(leases)
        draft.replace(self._path(name))

    def _entries(self) -> dict[str, Entry]:
        return {path.stem: entry for path in self._folder.glob("*.json") if (entry := self._read(path.stem))}


def _drain(predictor: psutil.Process, grace_seconds: float) -> None:
    """A drain begins with closing the port. A predictor that cannot do even that is not waited for."""
    due = time.monotonic() + FROZEN_SECONDS

    def is_hung() -> bool:
        with suppress(psutil.Error):
            return time.monotonic() > due and any(c.status == psutil.CONN_LISTEN for c in predictor.net_connections())
        return False

    stop([predictor], grace_seconds, is_hung)
