"""Fixtures for everything that needs a site. Mark a test `both_databases` to run it on PostgreSQL too."""

import gc
import shutil
import tempfile
from filecmp import cmpfiles
from functools import cache, partial

import pytest
from fastapi.testclient import TestClient

from app.web.app import create_app
from drapnet.diagnosis.diagnoser import Diagnoser
from drapnet.model.manifest import SHIPPED
from drapnet.settings import Settings
from drapnet.store.site import open_site
from tests.live import run_due, serving, token_for
from tests.stored_cases import store_case
from worker.tasks import models


def pytest_configure(config):
    config.addinivalue_line("markers", "both_databases: run on SQLite and on PostgreSQL")


def pytest_collection_finish():
    # Each full collection would walk all of torch and the other libraries again.
    gc.freeze()


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_databases"):
        metafunc.parametrize("database", ["sqlite", "postgresql"], indirect=True)


@pytest.fixture
def database(request):
    return getattr(request, "param", "sqlite")


@pytest.fixture(scope="session")
def migrated_sqlite(tmp_path_factory):
    site = open_site(Settings(data_dir=tmp_path_factory.mktemp("migrated"), database_url=None))
    site.close()
    return site.settings.sqlite_path


@pytest.fixture
def settings(database, request, tmp_path):
    """Change a field at any time: the site and the app hold this very object."""
    url = request.getfixturevalue("postgres_url") if database == "postgresql" else None
    folder = tmp_path / "site"
    settings = Settings(
        data_dir=folder, database_url=url, broker_url=None, storage_url=None, min_free_bytes=0
    )
    if url is None:
        folder.mkdir()
        shutil.copy(request.getfixturevalue("migrated_sqlite"), settings.sqlite_path)
    return settings


@pytest.fixture
def site(settings):
    site = open_site(settings)
    yield site
    site.close()


@pytest.fixture
def blobs(site):
    return site.blobs


@pytest.fixture
def db(site):
    """Commit before another session or a client writes: SQLite has one writer at a time."""
    with site.session() as db:
        yield db


@pytest.fixture
def site_environment(site, monkeypatch):
    """Point commands, in this process or a child, at `site`."""
    # A command's worker moves this process's temporary files into the site, which ends with the test.
    monkeypatch.setattr(tempfile, "tempdir", tempfile.tempdir)
    monkeypatch.setenv("DRAPNET_DATA_DIR", str(site.settings.data_dir))
    monkeypatch.setenv("DRAPNET_DATABASE_URL", site.settings.database_url or "")


@pytest.fixture(scope="session")
def shared_app(migrated_sqlite):
    return create_app(open_site(Settings(data_dir=migrated_sqlite.parent / "unused", database_url=None)))


@pytest.fixture
def app(shared_app, site):
    shared_app.state.site = site
    return shared_app


@pytest.fixture
def make_user(site):
    """make_user("junior", "ann") gives that account, adding it if need be."""
    return lambda role, name=None: token_for(site, role, name)[0]


@pytest.fixture
def client(app, site):
    """client("junior", "ann") calls the app in process with that account's token; client() has none."""

    def make(role=None, name=None):
        client = TestClient(app)
        if role:
            client.user, token = token_for(site, role, name)
            client.headers["Authorization"] = f"Bearer {token}"
        return client

    return make


@pytest.fixture
def make_case(site):
    """make_case("CAP", slices=5, patient_id="7") stores a diagnosed case. See `store_case`."""
    return partial(store_case, site)


@cache
def _shipped_diagnoser():
    return Diagnoser(device="cpu")


def _diagnoser(folder, device):
    """Each test has a new site, and most of them would load the same model again."""
    names = [file.name for file in folder.iterdir()]
    is_shipped = cmpfiles(folder, SHIPPED, names, shallow=False)[0] == names
    return _shipped_diagnoser() if is_shipped and device in ("auto", "cpu") else Diagnoser(folder, device)


@pytest.fixture
def work(site, monkeypatch):
    """work() runs the due jobs in this process, with the real model, until none is left."""
    monkeypatch.setattr(models, "Diagnoser", _diagnoser)
    return partial(run_due, site)


@pytest.fixture(scope="session")
def live(tmp_path_factory):
    """One ready `drapnet serve`, shared by all tests."""
    with serving(tmp_path_factory.mktemp("live")) as live:
        yield live
