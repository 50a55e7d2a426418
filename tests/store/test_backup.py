import fcntl
import io
import json
import shutil
import signal
import zipfile

import pytest
from sqlalchemy import select

from app.cli.backup import DRAFT
from app.cli.main import main
from drapnet.cases import retention
from drapnet.cases.pixels import load_pixels
from drapnet.errors import Refused
from drapnet.registry.versions import register_shipped_and_commit
from drapnet.settings import Settings
from drapnet.store import migrations
from drapnet.store.backup import rows, write
from drapnet.store.backup.restore import restore
from drapnet.store.backup.write import back_up
from drapnet.store.site import open_site
from drapnet.store.tables.cases import Slice
from drapnet.store.tables.metadata import metadata
from drapnet.uploads import intake


@pytest.fixture
def empty_site(tmp_path):
    sites = []

    def make(**settings):
        sites.append(open_site(Settings(data_dir=tmp_path / f"empty-{len(sites)}", **settings)))
        return sites[-1]

    yield make
    for site in sites:
        site.close()


@pytest.fixture
def readers(site, db, client, make_case):
    """Fills the site with a model, accounts, cases, votes and a waiting upload."""
    register_shipped_and_commit(db, site.blobs)
    readers = [client("junior", "ann"), client("senior", "Zoë")]
    for label in ("CAP", "HC"):
        case = make_case(label, patient_name='Müller^李\n"null"', patient_id="007")
        for reader in readers:
            reader.put(f"/cases/{case.id}/vote", json={"label": label}).raise_for_status()
    intake.submit_files_and_commit(db, [("waiting.dcm", b"not read yet")])
    return readers


def contents(site):
    with site.session() as db:
        tables = {
            one.name: db.execute(select(one).order_by(*one.primary_key)).all()
            for one in metadata.sorted_tables
        }
    return tables, {key: site.blobs.read(key) for key in site.blobs.keys()}  # noqa: SIM118


def backup_of(site):
    out = io.BytesIO()
    _, lost = back_up(site, out)
    assert not lost
    return out


def edited(backup, **changes):
    out = io.BytesIO()
    with zipfile.ZipFile(backup) as old, zipfile.ZipFile(out, "w") as new:
        for name in set(old.namelist()) - {"manifest.json"}:
            new.writestr(name, old.read(name))
        new.writestr("manifest.json", json.dumps(json.loads(old.read("manifest.json")) | changes))
    return out


@pytest.mark.both_databases
@pytest.mark.parametrize("destination", ["sqlite and a folder", "postgresql and s3"])
def test_a_restored_site_holds_the_same_and_goes_on(site, readers, empty_site, app, destination, request):
    moved = {}
    if "s3" in destination:
        moved["database_url"] = request.getfixturevalue("postgres").new_database()
        moved["storage_url"] = request.getfixturevalue("s3_url")
    new = empty_site(**moved)
    with new.session() as db:
        register_shipped_and_commit(db, new.blobs)
    restore(new, backup_of(site))
    assert contents(new) == contents(site)
    if moved:
        again = empty_site()
        restore(again, backup_of(new))
        assert contents(again) == contents(site)

    app.state.site = new
    [case, _] = readers[0].get("/cases").json()["cases"]
    assert case["consensus"] == {"state": "final", "label": "CAP"}
    assert readers[0].get(f"/cases/{case['id']}/slices/0/overlay.png").is_success
    assert readers[1].put(f"/cases/{case['id']}/vote", json={"label": "SPT"}).is_success


@pytest.mark.both_databases
def test_cases_that_come_and_go_during_a_backup_are_whole_or_absent(site, make_case, empty_site, monkeypatch):
    kept, doomed = make_case(), [make_case()]

    def churn():
        with site.session() as db:
            retention.delete_case_and_commit(db, doomed.pop().id, None)
        doomed.append(make_case())

    def churn_after_first_call(owner, name):
        def wrapper(*arguments):
            monkeypatch.setattr(owner, name, original)
            answer = original(*arguments)
            churn()
            return answer

        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, wrapper)

    # One case comes after the first pass over the files, and goes while the tables are being read.
    churn_after_first_call(write, "_copy_new")
    churn_after_first_call(write, "_named_blobs")
    new = empty_site()
    restore(new, backup_of(site))
    with new.session() as db:
        slices = db.scalars(select(Slice)).all()
    assert {one.case_id for one in slices} == {kept.id, doomed[0].id}
    assert all(load_pixels(new.blobs, one).shape == (64, 64) for one in slices)
    assert set(new.blobs.keys()) == {one.blob for one in slices}


def test_an_upload_that_is_read_during_the_backup_keeps_its_original(site, db, empty_site, monkeypatch):
    key = f"incoming/{intake.submit_files_and_commit(db, [('a.dcm', b'original')]).id}"
    named = write._named_blobs
    monkeypatch.setattr(write, "_named_blobs", lambda *arguments: site.blobs.delete(key) or named(*arguments))
    new = empty_site()
    restore(new, backup_of(site))
    assert new.blobs.read(key) == b"original"


@pytest.mark.both_databases
def test_a_backup_of_an_older_schema_is_migrated(site, readers, empty_site, tmp_path, monkeypatch, request):
    backup = backup_of(site)
    scripts = shutil.copytree(migrations.SCRIPTS, tmp_path / "scripts")
    (scripts / "versions" / "9000_next.py").write_text(
        f"from alembic import op\nrevision, down_revision = '9000', '{migrations.known_revisions()[-1]}'\n"
        "def upgrade():\n    op.execute('ALTER TABLE users RENAME COLUMN name TO login')\n"
    )
    monkeypatch.setattr(migrations, "SCRIPTS", scripts)
    new = empty_site(
        database_url=site.settings.database_url and request.getfixturevalue("postgres").new_database()
    )
    restore(new, backup)
    with new.engine.connect() as connection:
        assert set(connection.exec_driver_sql("SELECT login FROM users").scalars()) == {"ann", "Zoë"}


def test_a_site_in_use_is_never_overwritten(site, readers):
    before = contents(site)
    with pytest.raises(Refused, match="already has accounts"):
        restore(site, backup_of(site))
    assert contents(site) == before


def flip_a_byte_of(backup, entry):
    with zipfile.ZipFile(backup) as archive:
        info = next(info for info in archive.infolist() if info.filename.startswith(entry))
    data = bytearray(backup.getvalue())
    data[info.header_offset + 30 + len(info.filename) + info.compress_size // 2] ^= 0xFF
    return io.BytesIO(data)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda backup: io.BytesIO(backup.getvalue()[:-100]), "not a whole"),
        (lambda backup: flip_a_byte_of(backup, "files/models"), "not a whole"),
        (lambda backup: flip_a_byte_of(backup, "tables/slices"), "not a whole"),
        (lambda backup: edited(backup, files=["../outside"]), "not a whole"),
        (lambda backup: edited(backup, revision="9999"), "newer DRAPNet"),
        (lambda backup: edited(backup, format=2), "newer DRAPNet"),
    ],
)
def test_a_bad_backup_is_refused_and_leaves_nothing(site, readers, empty_site, spoil, message):
    new = empty_site()
    before = contents(new)
    with pytest.raises(Refused, match=message):
        restore(new, spoil(backup_of(site)))
    assert contents(new) == before


def status_of(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main(list(map(str, arguments)))
    return stopped.value.code


def test_the_commands_write_a_private_file_once_and_restore_it(
    readers, site_environment, tmp_path, monkeypatch, capsys
):
    file = tmp_path / "site.zip"
    assert status_of("backup", file) == 0
    assert file.stat().st_mode & 0o777 == 0o600
    assert status_of("backup", file) == 1
    assert "exists" in capsys.readouterr().err
    monkeypatch.setenv("DRAPNET_DATA_DIR", str(tmp_path / "new"))
    assert status_of("backup", tmp_path / "nothing.zip") == 1
    assert not list(tmp_path.glob("*nothing*"))
    assert status_of("restore", file) == 0
    assert "Restored 2 cases, 2 accounts" in capsys.readouterr().out


def test_a_file_that_the_site_has_lost_is_reported_and_the_rest_is_saved(
    site, make_case, site_environment, tmp_path, capsys
):
    site.blobs.delete_tree(f"cases/{make_case().id}")
    assert status_of("backup", tmp_path / "site.zip") == 1
    assert "has lost 1 files" in capsys.readouterr().err
    assert zipfile.is_zipfile(tmp_path / "site.zip")


def test_a_backup_that_is_stopped_leaves_nothing(site, site_environment, tmp_path, monkeypatch):
    folder = tmp_path / "backups"
    folder.mkdir()
    killed, running = (folder / f".{name}{DRAFT}" for name in ("killed", "running"))
    killed.write_text("patient data")
    running.write_text("patient data")
    monkeypatch.setattr(rows, "dump", lambda *_: signal.raise_signal(signal.SIGTERM))
    with running.open("r+b") as held, pytest.raises(SystemExit) as ended:
        fcntl.flock(held, fcntl.LOCK_EX)
        main(["backup", str(folder / "site.zip")])
    assert ended.value.code == 128 + signal.SIGTERM
    assert [*folder.iterdir(), *site.blobs.scratch.iterdir()] == [running]
