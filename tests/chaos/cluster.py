"""Three NATS servers on loopback."""

from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.daemons import free_ports
from tests.support.nats import NatsServer


@contextmanager
def nats_cluster(folder: Path):
    """The servers by name."""
    routes = [f"nats://127.0.0.1:{port}" for port in free_ports(3)]
    with ExitStack() as running:
        yield {
            name: running.enter_context(
                NatsServer(
                    folder / name,
                    "-n",
                    name,
                    "--cluster_name",
                    "yard",
                    "--cluster",
                    route,
                    "--no_advertise",  # Or clients would find their way round a relay.
                    "--routes",
                    ",".join(routes),
                )
            )
            for name, route in zip("abc", routes, strict=True)
        }


def url_of(servers) -> str:
    return ",".join(server.url for server in servers.values())


async def leader_of(bus, stream) -> str | None:
    with bus.outages():
        return (await bus.js.stream_info(stream.name)).cluster.leader
