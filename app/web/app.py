"""The web application."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from anyio import to_thread
from fastapi import FastAPI

from app.web.body_limit import BodyLimit
from app.web.errors import PROBLEMS, handle_errors
from app.web.middleware import install_middleware
from app.web.pages import router as pages
from app.web.pages.rendering import mount_static
from app.web.routes import (
    accounts,
    docs,
    evidence,
    failed_uploads,
    health,
    images,
    integration,
    metrics,
    models,
    oversight,
    pacs,
    pulls,
    reader_studies,
    reading_room,
    uploads,
)
from app.web.waiting import Waiter
from drapnet.labels import NOTICE
from drapnet.store.site import Site

THREADS = 256

# A fixed path such as /cases/next must come before /cases/{case_id}.
ROUTERS = [
    uploads.router,
    failed_uploads.router,
    reading_room.router,
    oversight.router,
    evidence.router,
    reader_studies.router,
    models.router,
    pacs.router,
    pulls.router,
    images.router,
    integration.router,
    health.router,
    docs.router,
    accounts.router,
    metrics.router,
    pages.router,
]


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    # A request that holds a database connection needs a thread to finish and give it back.
    to_thread.current_default_thread_limiter().total_tokens = THREADS
    following = asyncio.create_task(app.state.waiter.follow(app.state.site))
    yield
    following.cancel()


def create_app(site: Site) -> FastAPI:
    app = FastAPI(
        title="DRAPNet",
        version=version("drapnet"),
        description=NOTICE,
        docs_url=None,
        redoc_url=None,
        responses=PROBLEMS,
        lifespan=_lifespan,
        # It would record the text of errors, which may quote a patient's details.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.site = site
    app.state.waiter = Waiter()
    handle_errors(app)
    for router in ROUTERS:
        app.include_router(router)
    mount_static(app)
    app.add_middleware(BodyLimit)
    install_middleware(app)
    return app
