import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect, text

from drapnet.errors import Refused
from drapnet.store import migrations
from drapnet.store.site import Site, open_site
from drapnet.store.tables.metadata import metadata


@pytest.mark.both_databases
def test_the_migrations_make_exactly_the_tables(site):
    with site.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        assert migrations.current_revision(connection) == migrations.known_revisions()[-1]


@pytest.mark.both_databases
def test_several_starts_at_once_migrate_once(settings):
    settings.sqlite_path.unlink(missing_ok=True)
    with ThreadPoolExecutor(4) as pool:
        sites = list(pool.map(open_site, [settings] * 4))
    assert inspect(sites[0].engine).has_table("cases")
    for site in sites:
        site.close()


def test_a_newer_schema_is_refused(site, db):
    db.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    db.commit()
    with pytest.raises(Refused, match="newer DRAPNet"):
        open_site(site.settings)


@pytest.fixture
def upgrade_with(site, tmp_path, monkeypatch):
    def add_revision(body):
        scripts = shutil.copytree(migrations.SCRIPTS, tmp_path / "scripts")
        header = (
            f"from alembic import op\nrevision = '9000'\ndown_revision = '{migrations.known_revisions()[-1]}'"
        )
        (scripts / "versions" / "9000_next.py").write_text(f"{header}\ndef upgrade():\n    {body}\n")
        monkeypatch.setattr(migrations, "SCRIPTS", scripts)
        open_site(site.settings).close()

    return add_revision


def test_an_upgrade_first_copies_an_embedded_database(site, make_user, upgrade_with):
    make_user("senior", "ann")
    upgrade_with("op.execute(\"UPDATE users SET name = 'changed'\")")
    [copy] = site.settings.data_dir.glob("*before-upgrade*.sqlite3")
    with closing(sqlite3.connect(copy)) as old:
        assert old.execute("SELECT name FROM users").fetchall() == [("ann",)]


@pytest.mark.both_databases
def test_a_failed_upgrade_changes_nothing(site, upgrade_with):
    with pytest.raises(ZeroDivisionError):
        upgrade_with("op.execute('CREATE TABLE half (done INTEGER)'); 1 / 0")
    assert not inspect(site.engine).has_table("half")


def test_the_data_folder_is_private_even_if_it_was_not(settings):
    settings.data_dir.chmod(0o755)
    Site(settings)
    assert settings.data_dir.stat().st_mode & 0o777 == 0o700


def test_a_folder_that_all_users_share_is_refused_and_left_as_it_is(settings):
    settings.data_dir.chmod(0o1777)
    with pytest.raises(Refused, match="shared"):
        Site(settings)
    assert settings.data_dir.stat().st_mode & 0o777 == 0o777
