"""The real quantizer in a yard, with trivial workers for the other stages."""

from modelyard_quantizer.service import make_router
from modelyard_quantizer.settings import QuantizerSettings
from tests.support.yard import succeed


def start_quantizer(yard, deploy=succeed, **settings):
    yard.start_workers("deployer", "checker", "scorer", deploy=deploy)
    yard.start("quantizer", make_router(QuantizerSettings(home=yard.settings.home, **settings)).serve)


def files_in(yard):
    folders = [yard.settings.home / name for name in ("artifacts", "scratch")]
    return [path for folder in folders for path in folder.rglob("*") if path.is_file()]
