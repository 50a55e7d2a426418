import subprocess

import pytest
from sqlalchemy import text

from app.cli.main import main
from drapnet.jobs import job_queue
from drapnet.registry.versions import register_shipped_and_commit
from drapnet.store.tables.pacs import Peer
from tests.servers import HOST, free_port, program


@pytest.fixture
def doctor(site, db, site_environment, monkeypatch, capsys):
    """Gives the exit status, and the failures by check."""
    register_shipped_and_commit(db, site.blobs)
    job_queue.report_alive_and_commit(db, "here", list(job_queue.QUEUES), 600)
    monkeypatch.setenv("DRAPNET_MIN_FREE_BYTES", "0")

    def run(*arguments, **settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"DRAPNET_{name.upper()}", value)
        with pytest.raises(SystemExit) as ended:
            main(["doctor", *map(str, arguments)])
        lines = [line.split(None, 1) for line in capsys.readouterr().out.splitlines()]
        return ended.value.code, dict(words.split(": ", 1) for level, words in lines if level == "FAILED")

    return run


@pytest.mark.both_databases
def test_a_sound_site_passes(doctor):
    assert doctor() == (0, {})


def test_each_failure_is_named_with_what_to_do(doctor, site, db, tmp_path):
    job_queue.report_alive_and_commit(db, "here", [], 0)
    db.add(Peer(ae_title="PACS", host=HOST, port=free_port()))
    db.commit()
    site.blobs.root.rename(tmp_path / "away")
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=x -days 1"
    subprocess.run([program("openssl"), *request.split(), "-keyout", key, "-out", cert], capture_output=True)
    status, failures = doctor(
        *("--tls-cert", cert, "--tls-key", key),
        broker_url=f"redis://:secret@{HOST}:{free_port()}/0",
        min_free_bytes=str(2**60),
        device="cuda:99",
        oidc_issuer=f"http://{HOST}:{free_port()}",
        oidc_roles='{"readers": "junior"}',
    )
    remedies = {
        "Broker": "Start Redis",
        "Storage": "Mount it",
        "Disk": "Delete cases",
        "Workers": "drapnet worker",
        "GPU": "DRAPNET_DEVICE=cpu",
        "Certificates": "Renew it",
        "Peers": "Check that the peer",
        "Sign-on": "",
    }
    assert (status, failures.keys()) == (1, remedies.keys())
    assert [name for name, remedy in remedies.items() if remedy not in failures[name]] == []
    assert "secret" not in str(failures)


def test_a_database_that_is_away_or_old_is_reported_and_left_alone(doctor, db):
    db.execute(text("UPDATE alembic_version SET version_num = '0004'"))
    db.commit()
    assert "drapnet migrate" in doctor()[1]["Database"]
    status, failures = doctor(database_url=f"postgresql://drapnet:secret@{HOST}:{free_port()}/drapnet")
    assert (status, list(failures)) == (1, ["Database"])
    assert "refused" in failures["Database"] and "secret" not in failures["Database"]
