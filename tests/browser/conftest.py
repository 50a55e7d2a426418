"""Chromium on a served site. A script error, a breach of the CSP or a call to another host fails the test.

A test marked `both_databases` runs a second time on PostgreSQL and Redis. The main paths have that mark.
"""

import socket
import threading

import pytest
import uvicorn

from app.web.deps import SESSION_COOKIE
from drapnet.accounts import sessions
from tests.browser.chromium import LAPTOP, PATIENCE_MS, chromium
from tests.live import serving, token_for
from tests.servers import HOST, program


# Not for the session: Playwright keeps an event loop running, beside which no test could call asyncio.run.
@pytest.fixture(scope="module")
def browser():
    # The same engine without the browser's own window, which costs a third of these tests' time.
    with chromium(program("chromium-headless-shell")) as browser:
        yield browser


@pytest.fixture(scope="module")
def address(shared_app):
    """Serves the `app` fixture, and so each test's own `site`, with no worker."""
    server = uvicorn.Server(
        uvicorn.Config(shared_app, lifespan="off", log_config=None, timeout_graceful_shutdown=2)
    )
    with socket.create_server((HOST, 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://{HOST}:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


@pytest.fixture
def settings(settings, database, request):
    if database == "postgresql":
        settings.broker_url = request.getfixturevalue("redis_url")
    return settings


@pytest.fixture(scope="session")
def live_on_servers(tmp_path_factory, postgres, redis_server):
    servers = {"database_url": postgres.new_database(), "broker_url": redis_server.new_database()}
    with serving(tmp_path_factory.mktemp("live-on-servers"), **servers) as live:
        yield live


@pytest.fixture
def live(database, request):
    return request.getfixturevalue("live_on_servers" if database == "postgresql" else "live")


@pytest.fixture
def visit(browser, request, database):
    """visit("/", "junior", "ann") opens that path as that account, or as no one. `on=live` has a worker."""
    contexts, faults = [], []

    def open_page(path, role=None, name=None, *, on=None, elsewhere=(), **options):
        site = on.site if on else request.getfixturevalue("app").state.site
        url = on.url if on else request.getfixturevalue("address")
        context = browser.new_context(**{"base_url": url, "viewport": LAPTOP, "locale": "en-GB", **options})
        contexts.append(context)
        context.set_default_timeout(PATIENCE_MS)
        context.on("weberror", lambda event: faults.append(event.error.stack))
        context.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        context.on("request", lambda sent: sent.url.startswith((url, *elsewhere)) or faults.append(sent.url))
        if role:
            user = token_for(site, role, name)[0]
            with site.session() as db:
                context.add_cookies([{"name": SESSION_COOKIE, "value": sessions.start(db, user), "url": url}])
                db.commit()
        page = context.new_page()
        page.goto(path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
