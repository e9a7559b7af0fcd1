import hashlib
import io
import re
import shutil
import subprocess
import tarfile
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from modelyard import InvalidInput, Unavailable
from modelyard_cli.launcher import nats_program
from modelyard_cli.launcher.nats_program import fetch, find_nats_server, from_apt, from_release, this_platform


def fake_program(path, version):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\necho nats-server: v{version}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def release(tmp_path_factory, monkeypatch):
    """A release page, with an archive that is packed as the makers pack theirs, and pinned."""

    class Release(BaseHTTPRequestHandler):
        tampered = False

        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(packed.getvalue() + b"x" * self.tampered)

    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        program = fake_program(tmp_path_factory.mktemp("release") / "nats-server", "2.15.1")
        archive.add(program, f"nats-server-{nats_program._RELEASE}-{this_platform()}/nats-server")
    monkeypatch.setitem(nats_program._SHA256, this_platform(), hashlib.sha256(packed.getvalue()).hexdigest())
    with HTTPServer(("127.0.0.1", 0), Release) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield Release, partial(from_release, release_url=f"http://127.0.0.1:{server.server_port}")
        server.shutdown()


@pytest.fixture
def debian_12(tmp_path, monkeypatch):
    """apt with empty lists and one mirror, a folder whose indexes are not signed. Returns apt's configuration."""
    if not shutil.which("apt-get"):
        pytest.skip("there is no apt")
    mirror = tmp_path / "mirror"
    for suite, version in {"bookworm": "2.9.10", "trixie": "2.10.27"}.items():
        control = f"Package: nats-server\nVersion: {version}\nArchitecture: all\nMaintainer: a\nDescription: b\n"
        fake_program(tmp_path / suite / "usr/sbin/nats-server", version)
        (tmp_path / suite / "DEBIAN").mkdir()
        (tmp_path / suite / "DEBIAN/control").write_text(control)
        (index := mirror / "dists" / suite / "main/binary-all").mkdir(parents=True)
        package = mirror / f"{suite}.deb"
        subprocess.run(["dpkg-deb", "--nocheck", "--build", tmp_path / suite, package], check=True)
        digest, size = hashlib.sha256(package.read_bytes()).hexdigest(), package.stat().st_size
        (index / "Packages").write_text(f"{control}Filename: {package.name}\nSize: {size}\nSHA256: {digest}\n")
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/sources.list").write_text(f"deb copy:{mirror} bookworm main\n")
    (config := tmp_path / "apt.conf").write_text(f'Dir::Etc "{tmp_path}/etc"; APT::Architecture "all";\n')
    monkeypatch.setenv("APT_CONFIG", str(config))
    return config


def test_a_setting_wins_over_path_where_a_server_that_cannot_sync_is_passed_over(tmp_path, monkeypatch):
    old, new = (fake_program(tmp_path / version / "nats-server", version) for version in ("2.9.10", "2.11.0"))
    monkeypatch.setenv("PATH", f"{old.parent}:{new.parent}")
    assert find_nats_server() == new
    assert find_nats_server(fake_program(tmp_path / "named", "2.10.27")) == tmp_path / "named"


def test_a_named_program_that_cannot_sync_is_refused(tmp_path):
    with pytest.raises(InvalidInput, match=re.escape("2.10.27 or newer")):
        find_nats_server(fake_program(tmp_path / "old", "2.9.10"))


def test_the_makers_release_replaces_a_cached_server_that_cannot_sync(tmp_path, release, monkeypatch):
    cached = fake_program(tmp_path / "modelyard" / "nats-server", "2.9.10")
    is_usable = nats_program._is_usable
    monkeypatch.setattr(nats_program, "_is_usable", lambda path: path.is_relative_to(tmp_path) and is_usable(path))
    monkeypatch.setattr(nats_program, "from_release", release[1])
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert find_nats_server() == cached
    assert "v2.15.1" in cached.read_text()


def test_a_tampered_release_is_not_kept_and_the_install_line_is_printed(tmp_path, release):
    handler, source = release
    handler.tampered = True
    with pytest.raises(Unavailable, match=r"(?s)does not match its pinned checksum.*\n.*install.*nats-server"):
        fetch(tmp_path / "nats-server", [source])
    assert list(tmp_path.iterdir()) == []


def test_debian_12_gets_the_package_of_debian_13_if_apt_trusts_it(tmp_path, debian_12):
    target = tmp_path / "cache" / "nats-server"
    with pytest.raises(Unavailable, match="no signed package"):
        fetch(target, [from_apt])
    with debian_12.open("a") as config:
        config.write('Acquire::AllowInsecureRepositories "true"; APT::Get::AllowUnauthenticated "true";')
    assert "v2.10.27" in fetch(target, [from_apt]).read_text()
