import csv
import io
import zipfile
from datetime import timedelta

import pytest
from sqlalchemy import func, select, update

from drapnet.cases import stale
from drapnet.labelled.identity import Learnt
from drapnet.model.manifest import Seen, fingerprint
from drapnet.phantom.anatomy import draw
from drapnet.reading_room import rulings
from drapnet.reading_room.ballots import Confirmation
from drapnet.registry.versions import register_shipped_and_commit, serving_version
from drapnet.store.tables.base import now
from drapnet.store.tables.cases import Case, Slice
from drapnet.store.tables.results import Result
from drapnet.store.tables.validation import EarnedName
from drapnet.validation import evidence, site_rules
from drapnet.validation.evidence import Model, age_band
from tests.readers import agree, put, vote
from worker.tasks import evidence as tasks


@pytest.fixture
def version(db, blobs):
    register_shipped_and_commit(db, blobs)
    found = serving_version(db)
    db.commit()
    return found


@pytest.fixture
def answered(make_case, db, version):
    """A case that the serving model answered, with the flag that every disease has by default."""

    def make(label, **details):
        case = make_case(label, slices=1, **details)
        unclear = [{"code": "cause_unclear", "reason": "The cause is unclear."}] * (label != "HC")
        flag = {"needs_review": bool(unclear)}
        db.execute(
            update(Result).filter_by(case_id=case.id).values(model=version, review_reasons=unclear, **flag)
        )
        db.execute(update(Case).filter_by(id=case.id).values(flag))
        db.commit()
        return case

    return make


@pytest.fixture
def confirmed(answered, db):
    def make(label, truth=None, count=1, **details):
        cases = [answered(label, **details) for _ in range(count)]
        for case in cases:
            rulings.confirm(db, case, None, Confirmation(label=truth or label, method="pcr"))
        db.commit()
        return cases

    return make


def shown(client, case):
    body = client.get(f"/cases/{case.id}").json()
    return body["differential"], body["needs_review"]


@pytest.mark.both_databases
def test_independent_evidence_is_kept_apart_and_every_case_is_accounted_for(
    client, answered, confirmed, make_case, settings
):
    admin = client("admin")
    confirmed("SPT", count=2, patient_id="p1", study_uid="1", sex="F", age="045Y")
    confirmed("SPT", "other", sex="M")
    confirmed("SPT", synthetic=True)
    agree(client, answered("CAP"), "CAP")
    agree(client, make_case("CAP"), "CAP")
    swayed, blind = answered("CAP"), answered("HC")
    answered("HC")
    settings.blind_reading = True
    agree(client, blind, "HC")
    vote(client("junior", "ann"), swayed, "SPT")
    agree(client, swayed, "CAP")

    found = admin.get("/evidence", params={"by": "sex"}).json()
    assert [step["count"] for step in found["flow"]] == [8, 1, 3, 3, 1, 1, 3]
    ppv = found["independent"]["classes"]["SPT"]["ppv"]
    assert (ppv["count"], ppv["total"], admin.get("/evidence/model-in-view").json()["cases"]) == (1, 2, 2)
    assert {name: own["cases"] for name, own in found["by"].items()} == {"F": 1, "M": 1, "unnamed": 1}
    row = next(row for row in found["thresholds"] if row["threshold"] == 0.1)
    assert (row["sensitivity"]["value"], row["specificity"]["value"]) == (1, 0.5)
    assert row["by_prevalence"][-1] == {"prevalence": 0.5, "ppv": 0.6667, "npv": 1}
    rows = list(csv.DictReader(io.StringIO(admin.get("/evidence/cases.csv").text)))
    assert len(rows) == 3 and "40 to 59" in {row["age_band"] for row in rows}

    board = admin.get("/admin/statistics").json()
    assert [(board[kind]["agreed"], board[kind]["cases"]) for kind in ("independent", "model_in_view")] == [
        (4, 4),
        (3, 3),
    ]


def test_a_patient_or_a_picture_that_the_model_learnt_from_is_no_evidence(confirmed, db, version):
    confirmed("CAP", patient_id="p1")
    (same_picture,), (new,) = confirmed("CAP", patient_id="p2"), confirmed("CAP", patient_id="p3")
    confirmed("SPT", patient_id="p2", study_uid="later")
    picture = db.scalar(select(Slice.hash).filter_by(case_id=same_picture.id))
    seen = Seen(patients=[fingerprint("p1")], pictures=[fingerprint(picture)])
    found = evidence.gather(db, Model(version, Learnt(seen, None)))
    assert ([case.name for case in found.cases], found.learnt) == ([new.id], 3)


@pytest.mark.parametrize("role", ["senior", "lead"])
def test_a_reader_learns_no_label_of_a_case_that_they_have_not_voted_on(client, confirmed, role):
    reader, (mine,), _ = client(role), confirmed("CAP"), confirmed("SPT", "other", sex="F")
    vote(reader, mine, "CAP")
    assert list(reader.get("/evidence").json()["independent"]["confusion"]) == ["CAP"]
    confirmed("HC", count=9, sex="M")
    found = reader.get("/evidence", params={"by": "sex"}).json()
    assert (found["independent"]["cases"], list(found["by"])) == (11, ["unnamed"])
    assert [
        row["case_id"] for row in csv.DictReader(io.StringIO(reader.get("/evidence/cases.csv").text))
    ] == [mine.id]


def test_a_name_needs_thirty_six_of_thirty_six_by_default(client, confirmed):
    admin = client("admin")
    confirmed("COVID-19", count=35)
    assert admin.put("/admin/earned-names/COVID-19").status_code == 409
    confirmed("COVID-19")
    assert admin.put("/admin/earned-names/COVID-19", params={"model": "another"}).status_code == 409
    (grant,) = admin.put("/admin/earned-names/COVID-19").json()["grants"]
    assert (grant["granted_by"], grant["evidence"]["ppv"]["count"]) == ("admin", 36)
    assert len(admin.put("/admin/earned-names/COVID-19").json()["grants"]) == 1


@pytest.mark.both_databases
def test_an_earned_name_stands_alone_for_one_model_until_it_lapses(
    client, confirmed, answered, make_case, settings, site, db, work, monkeypatch
):
    monkeypatch.setattr(tasks, "RESTATED_IN_A_TURN", 2)
    admin, settings.earned_name_ppv = client("admin"), 0.5
    outdated, *_ = confirmed("COVID-19", count=6)
    waiting, other_model = answered("COVID-19"), make_case("COVID-19", needs_review=True)
    assert admin.put("/admin/earned-names/COVID-19").json()["restating"]
    work()
    assert shown(admin, waiting) == (["COVID-19"], False)
    assert shown(admin, other_model) == (["COVID-19", "CAP"], True)
    assert admin.get(f"/cases/{waiting.id}/masks").json()[0]
    stale.mark(db, outdated.id)
    site_rules.apply_to_new_result(db, outdated.id)
    db.commit()
    assert shown(admin, outdated) == (["COVID-19"], True)
    cursor = admin.get("/changes").json()["next"]

    confirmed("COVID-19", "other")
    tasks.lapse_names(site)
    work()
    assert shown(admin, waiting) == shown(admin, outdated) == (["COVID-19", "CAP"], True)
    assert waiting.id in admin.get("/changes", params={"after": cursor}).text
    rules = admin.get("/evidence/rules").json()
    (grant,) = rules["grants"]
    assert (grant["standing"], grant["ended_by"], grant["last_evidence"]["ppv"]["total"]) == (False, None, 7)
    assert not rules["restating"] and db.scalar(select(EarnedName.standing)) is None


def test_the_threshold_keeps_tuberculosis_in_old_and_new_answers_until_it_is_removed(
    client, answered, db, work
):
    admin, path = client("admin"), "/admin/tuberculosis-threshold"
    ill, clear = answered("CAP"), answered("HC")
    assert admin.put(path, json={"threshold": 0.05, "replaces": 0}).json()["tuberculosis"]["number"] == 1
    assert admin.put(path, json={"threshold": 0.5, "replaces": 0}).status_code == 409
    work()
    new = answered("CAP")
    site_rules.apply_to_new_result(db, new.id)
    db.commit()
    for case in (ill, clear, new):
        differential, needs_review = shown(admin, case)
        assert "SPT" in differential and needs_review
    assert all("SPT" in row["differential"] for row in admin.get("/cases").json()["cases"])
    with zipfile.ZipFile(io.BytesIO(admin.get(f"/cases/{ill.id}/dicom").content)) as results:
        assert any(b"Not ruled out: tuberculosis" in results.read(name) for name in results.namelist())

    admin.put(path, json={"threshold": 0.051})
    work()
    assert (shown(admin, ill), shown(admin, clear)) == ((["CAP", "COVID-19"], True), ([], False))
    admin.put(path, json={"threshold": None})
    work()
    assert db.scalar(select(func.count()).select_from(Result)) == 9


def test_a_new_model_reads_the_labelled_cases_when_asked(client, make_case, version, work):
    admin, case = client("admin"), make_case("CAP", pixels=[draw("CAP", 1, 256).pixels])
    put(client("senior"), case, "confirmation", label="CAP", method="pcr")
    make_case()
    assert admin.get("/evidence").json()["unanswered"] == 1
    assert admin.post("/admin/evidence/reruns").json() == {"cases": 1}
    work()
    found = admin.get("/evidence").json()
    assert (found["unanswered"], found["independent"]["cases"]) == (0, 1)


@pytest.mark.both_databases
def test_findings_are_counted_by_scanner_and_month(client, make_case, db, version, settings):
    admin, scanner = client("admin"), {"manufacturer": "Acme", "scanner_model": 'CT "9"'}
    old, doubted = make_case("HC", **scanner), make_case("CAP", needs_review=True, **scanner)
    for label in ("HC", "CAP", "CAP"):
        make_case(label, **scanner)
    make_case("CAP", needs_review=True)
    make_case("CAP", synthetic=True, **scanner)
    db.execute(update(Case).filter_by(id=old.id).values(created_at=now().replace(day=1) - timedelta(days=1)))
    doubt = [{"code": "unfamiliar", "reason": ""}]
    db.execute(update(Result).filter_by(case_id=doubted.id).values(review_reasons=doubt))
    db.commit()
    counts = ("scanner", "cases", "clear", "abnormal", "needs_review", "technical_doubt")
    assert [tuple(map(row.get, counts)) for row in admin.get("/evidence/drift").json()] == [
        ('Acme CT "9"', 4, 1, 3, 1, 1),
        ("unknown", 1, 0, 1, 1, 0),
        ('Acme CT "9"', 1, 1, 0, 0, 0),
    ]
    assert len(admin.get("/evidence/drift", params={"months": 1}).json()) == 2
    labels = rf'finding="abnormal",month="{now():%Y-%m}",scanner="Acme CT \"9\""'
    assert f"drapnet_scanner_finding_ratio{{{labels}}} 0.75" in admin.get("/metrics").text
    settings.blind_reading = True
    assert client("senior").get("/evidence/drift").json() == []


@pytest.mark.parametrize(
    ("age", "band"),
    [("017Y", "0 to 17"), ("018Y", "18 to 39"), ("900M", "60 to 79"), ("85", "80 and over"), ("Y", "")],
)
def test_ages_fall_into_bands(age, band):
    assert age_band(age) == band
