"""The web application."""

from importlib import import_module
from importlib.metadata import version

from fastapi import FastAPI

from app.web.errors import PROBLEMS, handle_errors
from app.web.middleware import install_middleware
from app.web.pages.rendering import mount_static
from drapnet.labels import NOTICE
from drapnet.store.site import Site

# Each has a `router`. A fixed path such as /cases/next must come before /cases/{case_id}.
ROUTERS = [
    "app.web.routes.accounts",
    "app.web.routes.metrics",
    "app.web.pages.router",
]


def create_app(site: Site) -> FastAPI:
    app = FastAPI(
        title="DRAPNet",
        version=version("drapnet"),
        description=NOTICE,
        docs_url=None,
        redoc_url=None,
        responses=PROBLEMS,
    )
    app.state.site = site
    handle_errors(app)
    for module in ROUTERS:
        app.include_router(import_module(module).router)
    mount_static(app)
    install_middleware(app)
    return app
