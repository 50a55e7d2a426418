from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score, confusion_matrix
from sqlalchemy import func, select, update

from drapnet.cases import retention
from drapnet.reading_room.dashboard import kappa
from drapnet.store.tables.base import now
from drapnet.store.tables.cases import Case
from drapnet.store.tables.metadata import metadata
from drapnet.store.tables.uploads import Upload
from tests.readers import agree, listed, put, vote


def arrived(db, case, at):
    db.execute(update(Case).filter_by(id=case.id).values(created_at=at))
    db.execute(update(Upload).filter_by(id=case.upload_id).values(created_at=at - timedelta(seconds=4)))
    db.commit()


def logged(admin, **query):
    """Without the making of this test's own accounts."""
    events = admin.get("/admin/audit", params=query).json()["events"]
    return [
        (one["user"], one["action"]) for one in events if not one["action"].startswith(("account", "token"))
    ]


@pytest.mark.both_databases
def test_deleting_a_case_leaves_no_file_and_no_row_but_the_audit_log(client, make_case, db, blobs):
    admin, ann, case = client("admin"), client("junior", "ann"), make_case(patient_name="Roe^Jane")
    agree(client, case, "HC")
    put(ann, case, "feedback", comment="Jane Roe again")
    put(client("senior"), case, "confirmation", label="HC", method="pcr")
    assert list(blobs.keys("cases"))
    assert admin.delete(f"/cases/{case.id}").status_code == 204
    assert admin.get(f"/cases/{case.id}").status_code == admin.delete(f"/cases/{case.id}").status_code == 404
    assert list(blobs.keys("cases")) == []
    filled = {
        table.name for table in metadata.sorted_tables if db.scalar(select(func.count()).select_from(table))
    }
    assert filled - {"site_secrets", "storage_marks"} == {"users", "tokens", "audit_events"}
    assert logged(admin, case_id=case.id)[0] == ("admin", "delete")
    assert "Roe" not in admin.get("/admin/audit").text


def test_the_retention_period_deletes_by_age_and_is_off_by_default(client, make_case, site, db, blobs):
    admin, old, young = client("admin"), make_case(), make_case()
    arrived(db, old, now() - timedelta(days=30, minutes=1))
    arrived(db, young, now() - timedelta(days=29))
    db.add(Upload(status="failed", skipped=[{"file": "Roe.dcm"}], created_at=now() - timedelta(days=31)))
    db.commit()
    retention.expire(site)
    assert len(listed(admin)) == 2
    site.settings.retention_days = 30
    retention.expire(site)
    assert listed(admin) == [young.id]
    assert list(db.scalars(select(Upload.id))) == [young.upload_id]
    assert [key.split("/")[1] for key in blobs.keys("cases")] == [young.id]
    assert logged(admin) == [(None, "expire")]


@pytest.mark.both_databases
def test_the_audit_log_tells_who_saw_and_voted_in_pages(client, make_case):
    admin, ann, bob, case = client("admin"), client("junior", "ann"), client("junior", "bob"), make_case()
    ann.get(f"/cases/{case.id}")
    vote(ann, case, "HC")
    for index in range(3):
        bob.get(f"/cases/{case.id}/slices/{index}/image.png")
    assert logged(admin) == [("bob", "view"), ("ann", "vote"), ("ann", "view")]
    assert logged(admin, user="Ann", action="view") == [("ann", "view")]
    first = admin.get("/admin/audit", params={"limit": 2}).json()
    assert logged(admin, before=first["next"]) == [("ann", "view")]
    assert logged(admin, before="\0", user="\0", case_id="\0") == []


@pytest.mark.both_databases
def test_the_id_that_a_page_shows_finds_a_cases_upload_and_rerun(client, make_case, db):
    admin, ann = client("admin"), client("junior", "ann")
    upload_id = ann.post("/predict?wait=0", files={"files": ("Roe.dcm", b"x")}).json()["id"]
    case, other = make_case(), make_case()
    db.execute(update(Case).filter_by(id=case.id).values(upload_id=upload_id))
    db.commit()
    for one in (case, case, other):
        ann.post(f"/cases/{one.id}/rerun?wait=0")
    for shown in (case.id, case.id[-8:], f" Case {case.id[-8:].upper()}"):
        assert logged(admin, case_id=shown) == [("ann", "rerun"), ("ann", "rerun"), ("ann", "upload")]
    assert logged(admin, case_id=upload_id[-8:]) == [("ann", "upload")]
    assert logged(admin, case_id="_" * 8) == []
    assert "Roe" not in admin.get("/admin/audit").text


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=30))
def test_kappa_is_scikit_learns(pairs):
    first, second = zip(*pairs, strict=True)
    if len({*first, *second}) == 1:
        assert kappa(np.diag([len(pairs), 0])) is None
    else:
        counts = confusion_matrix(first, second, labels=range(5))
        assert kappa(counts) == pytest.approx(cohen_kappa_score(first, second))


@pytest.mark.both_databases
def test_the_dashboard_counts_real_cases_and_independent_votes(client, make_case, db):
    admin, ann, bob = client("admin"), client("junior", "ann"), client("junior", "bob")
    empty = admin.get("/admin/statistics").json()
    assert (empty["cases"], empty["agreement"]["kappa"], empty["months"]) == (0, None, [])
    right, wrong, swayed, sample = (
        make_case("CAP"),
        make_case("HC"),
        make_case("CAP"),
        make_case(synthetic=True),
    )
    make_case()
    arrived(db, wrong, datetime(2020, 3, 31, 23, tzinfo=UTC))
    agree(client, right, "CAP")
    vote(ann, right, "CAP", slices=[0])
    agree(client, wrong, "other")
    agree(client, sample, "SPT")
    vote(bob, swayed, "HC")
    vote(ann, swayed, "CAP")
    vote(bob, swayed, "CAP")
    put(ann, wrong, "feedback", answer_right=False, heatmap="misled")
    put(ann, sample, "feedback", answer_right=True)

    found = admin.get("/admin/statistics").json()
    assert found["states"] == {"pending": 1, "needs_senior": 0, "final": 3, "disputed": 0}
    assert found["confusion"] == [[0, 0, 0, 0], [0, 2, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 1]]
    months = [(one["month"], one["cases"], one["agreed"]) for one in found["months"]]
    assert months == [("2020-03", 1, 0), (f"{right.created_at:%Y-%m}", 2, 2)]
    assert found["agreement"] == pytest.approx({"pairs": 3, "observed": 2 / 3, "kappa": 5 / 11})
    assert [(one["first"], one["second"], one["kappa"]) for one in found["readers"]] == [("ann", "bob", 0.5)]
    assert [wait["cases"] for wait in found["turnaround"].values()] == [4, 3, 3]
    assert found["turnaround"]["to_final"]["p90_seconds"] > 10**7
    assert found["feedback"] == {"right": 0, "wrong": 1, "helped": 0, "misled": 1}
    assert admin.get("/admin/statistics", params={"days": 30}).json()["cases"] == 3
