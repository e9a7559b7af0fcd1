from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from modelyard_gateway import web
from modelyard_gateway.errors import Refusal, handle_errors
from modelyard_gateway.gateway import Gateway
from modelyard_gateway.intake import Intake
from modelyard_gateway.routes import (
    aliases,
    arena,
    artifacts,
    capacity,
    events,
    inference,
    keys,
    monitoring,
    projects,
    replies,
    submissions,
    suites,
    uploads,
    usage,
    webhooks,
)
from modelyard_gateway.web import views


def create_app(gateway: Gateway) -> FastAPI:
    app = FastAPIOffline(
        title="Modelyard",
        version=version("modelyard"),
        redoc_url=None,
        redirect_slashes=False,  # Behind a proxy that does TLS, the redirect would lead to plain HTTP.
        swagger_ui_parameters={"validatorUrl": None},
        responses={"4XX": {"model": Refusal}, "5XX": {"model": Refusal}},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.gateway = gateway
    app.add_middleware(Intake, settings=gateway.settings)
    handle_errors(app)
    # Routes are tried in order, so those that carry the traffic come first.
    for module in (
        inference,
        submissions,
        replies,
        uploads,
        artifacts,
        events,
        aliases,
        suites,
        projects,
        keys,
        webhooks,
        arena,
        capacity,
        usage,
        monitoring,
        views,
        web,
    ):
        app.include_router(module.router)
    return app
