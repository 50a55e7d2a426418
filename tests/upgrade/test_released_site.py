"""Sites and backups that the released code made must open whole. Every migration has to pass this."""

import hashlib
import json
import subprocess
import sys
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from sqlalchemy import func, select

from drapnet.jobs import job_queue
from drapnet.model.manifest import Manifest
from drapnet.pacs import series
from drapnet.settings import Settings
from drapnet.store.backup.restore import restore
from drapnet.store.site import open_site
from drapnet.store.tables.base import now
from drapnet.store.tables.cases import Case
from drapnet.store.tables.jobs import Job
from tests.live import PASSWORD, environment, run_due
from tests.servers import ROOT, free_port, missing
from worker.tasks import leftovers

RELEASE = "726a1aa"
ANSWER = ("label", "probabilities", "model", "needs_review", "review_reasons", "consensus")


@pytest.fixture(scope="module")
def released(tmp_path_factory, postgres):
    folder, code = tmp_path_factory.mktemp("released"), tmp_path_factory.mktemp("code")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        missing(f"The commit {RELEASE}, which `git fetch --unshallow` brings,")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=code, check=True)
    url = postgres.new_database()
    script = [sys.executable, "-P", Path(__file__).with_name("fill_released_sites.py"), folder, url]
    subprocess.run(
        [*script, str(free_port())], cwd=code, env=environment() | {"PYTHONPATH": code}, check=True
    )
    return json.loads((folder / "facts.json").read_text()) | {"folder": folder, "url": url}


@pytest.fixture
def upgraded(released, made_on, through, postgres, tmp_path):
    """A backup is restored into the other kind of database."""
    if through == "start":
        url = released["url"] if made_on == "postgresql" else None
        site = open_site(Settings(data_dir=released["folder"] / made_on, database_url=url))
    else:
        url = postgres.new_database() if made_on == "sqlite" else None
        site = open_site(Settings(data_dir=tmp_path, database_url=url))
        with (released["folder"] / f"{made_on}.zip").open("rb") as backup:
            restore(site, backup)
    site.settings.min_free_bytes, site.settings.dicom_quiet_seconds = 0, 1e-6
    yield site
    site.close()


def holds(new, old):
    """Whether `new` says all that `old` said. It may say more."""
    if isinstance(old, dict):
        return all(holds(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("through", ["start", "backup"])
@pytest.mark.parametrize("made_on", ["sqlite", "postgresql"])
def test_a_released_site_opens_whole_and_goes_on_working(released, upgraded, made_on, shared_app):
    shared_app.state.site = upgraded
    admin, ann, senior, ris = (
        TestClient(shared_app, headers={"Authorization": f"Bearer {token}"})
        for token in released["tokens"].values()
    )
    assert TestClient(shared_app).post("/session", json={"name": "ann", "password": PASSWORD}).is_success
    assert [one.get("/account").json()["role"] for one in (admin, senior, ris)] == [
        "admin",
        "senior",
        "service",
    ]
    check_old_results(released, admin, ris)
    assert leftovers.unnamed(upgraded, now()) == []

    serving = released["own"] if made_on == "postgresql" else Manifest.load().version
    check_waiting_work(released, upgraded, ris, serving)
    models = {model["version"]: model["state"] for model in admin.get("/admin/models").json()["models"]}
    assert models[serving] == "serving"
    assert models.keys() >= {released["shipped"], Manifest.load().version}

    scan, received = (f"/cases/{released[name]}" for name in ("scan", "received"))
    assert [one["destination"] for one in senior.get(f"{scan}/deliveries").json()["deliveries"]] == ["PACS"]
    assert senior.put(f"{received}/vote", json={"label": "SPT", "slices": [0]}).is_success
    assert admin.get(received).json()["consensus"]["label"] == "SPT"
    ann.post(f"{scan}/rerun?wait=0").raise_for_status()
    run_due(upgraded)
    again = admin.get(scan).json()
    assert (again["model"], again["consensus"]["label"]) == (serving, "COVID-19")
    assert again["finding"] and admin.get(again["slices"][1]["mask_url"]).is_success

    assert admin.delete(scan).status_code == 204
    assert not any(b"Roe^Jane" in path.read_bytes() for path in files_in(upgraded.settings.data_dir))


def check_old_results(released, admin, ris):
    assert {case["id"] for case in admin.get("/cases").json()["cases"]} == released["cases"].keys()
    for case_id, old in released["cases"].items():
        path = f"/cases/{case_id}"
        new = admin.get(path).json()
        assert [name for name in ANSWER if not holds(new[name], old[name])] == []
        assert new["finding"] is None
        for name in ("image_url", "overlay_url"):
            assert admin.get(old["slices"][0][name]).is_success
        for page in (f"/ui{path}", f"/ui{path}/report", f"{path}/heat"):
            assert admin.get(page).is_success
    for path, digest in released["pixels"].items():
        assert hashlib.sha256(admin.get(path).content).hexdigest() == digest
    scan = admin.get(f"/cases/{released['scan']}")
    assert all(words in scan.text for words in ("Both lower lobes.", "Zoë", "Roe"))
    assert admin.get(f"/cases/{released['scan']}/dicom").is_success
    assert admin.get("/admin/statistics").is_success
    assert len(admin.get("/admin/audit?action=vote").json()["events"]) == 3
    assert ris.get(f"/uploads/{released['refused']}").json()["status"] == "failed"


def check_waiting_work(released, site, ris, serving):
    series.queue_complete(site)
    with site.session() as db:
        job_queue.requeue_lost_and_commit(db)
        run_due(site)
        assert db.scalars(select(Job.error).where(Job.state == "failed")).all() == []
        assert db.scalar(select(func.count(Case.id))) == len(released["cases"]) + 3
    for upload_id in released["waiting"]:
        assert [case["model"] for case in ris.get(f"/uploads/{upload_id}").json()["cases"]] == [serving]
    files = {"files": ("waiting.dcm", (released["folder"] / "waiting.dcm").read_bytes())}
    repeated = ris.post("/predict", files=files, headers={"Idempotency-Key": "waiting"})
    assert repeated.json()["id"] == released["waiting"][1]


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]
