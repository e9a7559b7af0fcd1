import os
from unittest import mock

import pytest

from modelyard._runtime.settings import Settings
from tests.gateway.site import open_site
from tests.support.minio import Minio, minio_url  # noqa: F401


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    with open_site(tmp_path_factory.mktemp("site")) as opened:
        yield opened


@pytest.fixture(scope="package")
def gateway(site):
    return site.replica()


@pytest.fixture(scope="package")
def deployed(gateway):
    """The id of a model that no test changes."""
    return gateway.deploy()


@pytest.fixture(scope="package")
def s3_gateway(site, minio_url):  # noqa: F811
    env = Minio.at(minio_url).env
    with mock.patch.dict(os.environ, env):
        return site.replica(), env


@pytest.fixture(params=["folder", "s3"])
def on_each_store(request, site, gateway, monkeypatch):
    """A gateway, and the settings with which to open its store."""
    if request.param == "s3":
        gateway, env = request.getfixturevalue("s3_gateway")
        for name, value in env.items():
            monkeypatch.setenv(name, value)
    return gateway, Settings(home=site.folder)
