import httpx
from prometheus_client import REGISTRY
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.routing import Route

from modelyard_gateway.intake import Intake
from modelyard_gateway.settings import GatewaySettings


async def test_a_route_that_crashes_is_counted_as_a_500():
    async def crash(_):
        raise RuntimeError

    app = Starlette(routes=[Route("/crash", crash)], middleware=[Middleware(Intake, settings=GatewaySettings())])
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app, raise_app_exceptions=False)) as http:
        assert (await http.get("http://127.0.0.1/crash")).status_code == 500
    [metric] = (metric for metric in REGISTRY.collect() if metric.name == "modelyard_gateway_requests")
    assert [s.value for s in metric.samples if s.name.endswith("_total") and s.labels["status"] == "500"] == [1]
