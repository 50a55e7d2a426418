"""The retraining job, from final labels to a promotion, with the shipped model on phantoms."""

import itertools
from datetime import timedelta

import pytest
import torch
from sqlalchemy import update

from app.cli.main import main
from drapnet.jobs import job_queue, leases
from drapnet.labelled import label_counts
from drapnet.labelled.holdout import split_site_and_commit
from drapnet.model.bundle import Bundle
from drapnet.model.manifest import Manifest
from drapnet.phantom.anatomy import draw
from drapnet.phantom.files import png_bytes
from drapnet.reading_room import rulings
from drapnet.reading_room.ballots import Confirmation
from drapnet.registry import bundles, runs, versions
from drapnet.store.tables.base import now
from drapnet.store.tables.jobs import Job
from training.retrain import candidate, fit, outlines, trials
from training.retrain.site_slices import SiteReader
from worker.runtime import runner
from worker.tasks import teaching_data

SHIPPED = Manifest.load().version


@pytest.fixture
def labelled(db, blobs, make_case, monkeypatch):
    """Eight patients, of whom two are held out, and a short fit."""
    monkeypatch.setattr(label_counts, "LEAST_PATIENTS", 4)
    monkeypatch.setattr(fit, "STEPS", 2)
    monkeypatch.setattr(trials, "FOLDS", 2)
    monkeypatch.setattr(trials, "ROUNDS", 2)
    monkeypatch.setattr(leases, "PROGRESS_SECONDS", 0)
    versions.register_shipped_and_commit(db, blobs)
    for seed, label in enumerate(["HC", "COVID-19"] * 4):
        case = make_case(label, pixels=[draw(label, seed, 256).pixels], patient_id=f"P{seed}")
        rulings.confirm(db, case, None, Confirmation(label=label, method="pcr"))
        db.commit()


def test_with_too_few_labels_it_says_how_many_more(client):
    refused = client("admin").post("/admin/retraining")
    assert refused.status_code == 422
    assert "10 more HC" in refused.json()["detail"]


def test_a_candidate_is_made_judged_and_serves_once_promoted(labelled, client, work, db, blobs, make_case):
    make_case("CAP", pixels=[draw("CAP", 99, 256).pixels])
    admin = client("admin")
    assert admin.get("/admin/retraining/labels").json()["new"] == 8
    assert admin.post("/admin/retraining").status_code == 202
    assert admin.post("/admin/retraining").status_code == 409
    work()

    run = admin.get("/admin/retraining").json()
    assert (run["state"], len(run["curves"])) == ("done", 2)
    assert admin.get("/admin/retraining/labels").json()["new"] == 0
    assert not list(blobs.keys(runs.CHECKPOINTS))
    model = admin.get(f"/admin/models/{run['version']}").json()
    assert (model["state"], model["parent"], model["comparison"]["cases"]) == ("candidate", SHIPPED, 2)
    assert len(model["data"]["cases"]) == 6
    assert not {case.final.case_id for case in split_site_and_commit(db) if case.side == "holdout"} & set(
        model["data"]["cases"]
    )
    assert "too_little_evidence" in [objection["code"] for objection in model["objections"]]
    with bundles.checkout(blobs, run["version"]) as folder:
        assert Bundle.load(folder).memory.keys() == Bundle.load().memory.keys()

    seeds = itertools.count(100)

    def upload():
        picture = png_bytes(seed=next(seeds), size=256)
        sent = admin.post("/predict?wait=0", files={"files": ("a.png", picture)}).json()
        work()
        return admin.get(f"/uploads/{sent['id']}").json()["cases"][0]

    old = upload()
    admin.post(f"/admin/models/{run['version']}/promote", json={"reason": "A test"}).raise_for_status()
    assert (old["model"], upload()["model"]) == (SHIPPED, run["version"])
    assert admin.get(f"/cases/{old['id']}").json()["probabilities"] == old["probabilities"]

    assert admin.post(f"/admin/models/{SHIPPED}/compare").status_code == 202
    work()
    assert admin.get(f"/admin/models/{SHIPPED}").json()["comparison"]["serving"] == run["version"]
    admin.post("/admin/models/rollback").raise_for_status()
    assert upload()["model"] == SHIPPED


def test_a_cancelled_job_leaves_nothing_and_frees_the_queue(labelled, client, work, site, monkeypatch):
    admin = client("admin")
    admin.post("/admin/retraining")

    def cancel_then_fit(*arguments):
        assert admin.delete("/admin/retraining").json()["state"] == "cancelled"
        return trials.run_trial(*arguments)

    monkeypatch.setattr(candidate, "run_trial", cancel_then_fit)
    work()
    assert [model["version"] for model in admin.get("/admin/models").json()["models"]] == [SHIPPED]
    assert list(site.blobs.keys(runs.CHECKPOINTS))
    runs.remove_checkpoints(site)
    assert not list(site.blobs.keys(runs.CHECKPOINTS))
    assert admin.delete("/admin/retraining").status_code == 409
    assert admin.post("/admin/retraining").status_code == 202


def test_outlines_are_taught_and_judged_and_a_case_may_be_deleted_meanwhile(
    labelled, client, work, db, monkeypatch
):
    monkeypatch.setattr(outlines, "LEAST_PATIENTS", 2)
    monkeypatch.setattr(outlines, "STEPS", 2)
    monkeypatch.setattr(candidate, "FREEDOMS", ["Firm"])
    monkeypatch.setattr(teaching_data, "LEAST_JUDGED_OUTLINES", 1)
    admin, ann = client("admin"), client("junior")
    square = {"slice": 0, "points": [[50, 120], [90, 120], [90, 170], [50, 170]]}
    placed = split_site_and_commit(db)
    for case in (case.final for case in placed if case.final.label != "HC"):
        ann.put(f"/cases/{case.case_id}/vote", json={"label": case.label}).raise_for_status()
        ann.put(f"/cases/{case.case_id}/feedback", json={"outlines": [square]}).raise_for_status()
    gone = next(case.final.case_id for case in placed if (case.side, case.final.label) == ("training", "HC"))
    admin.post("/admin/retraining")

    def delete_then_choose(*_):
        admin.delete(f"/cases/{gone}").raise_for_status()
        return torch.device("cpu")

    monkeypatch.setattr(teaching_data, "choose_device", delete_then_choose)
    work()
    model = admin.get(f"/admin/models/{admin.get('/admin/retraining').json()['version']}").json()
    assert model["scores"]["outline_dice"].keys() == {"parent", "own"}
    assert (model["comparison"]["outlines"]["patients"], model["comparison"]["independent"]["cases"]) == (
        1,
        2,
    )
    assert len(model["data"]["cases"]) == 5


class Killed(BaseException):
    pass


def test_the_command_resumes_a_job_whose_worker_died(
    labelled, site_environment, site, db, monkeypatch, capsys
):
    tried = []

    def die_in_the_second(base, labelled, name, tick):
        tried.append(name)
        if len(tried) == 2:
            raise Killed
        return trials.run_trial(base, labelled, name, tick)

    monkeypatch.setattr(candidate, "run_trial", die_in_the_second)
    started = runs.start_retraining_and_commit(db, None)
    with pytest.raises(Killed):
        runner.run(runner.claim(site, job_queue.RETRAIN))
    db.execute(update(Job).values(lease_until=now() - timedelta(seconds=1)))
    db.commit()
    monkeypatch.delattr(SiteReader, "read")

    with pytest.raises(SystemExit) as end:
        main(["retrain"])
    assert end.value.code == 0
    assert tried == ["Loose", "Medium", "Medium", "Firm"]
    assert runs.find(db, started.id).state == "done"
    printed = capsys.readouterr().out
    assert "unchecked" in printed
    assert "is refused" in printed

    with pytest.raises(SystemExit):
        main(["retrain", "--min-new", "1"])
    assert "nothing is retrained" in capsys.readouterr().out
