import pytest
from sqlalchemy import event

from drapnet.cases import retention
from drapnet.jobs import job_queue
from drapnet.jobs.broker import Broker

READS = ["", "/slices/1/image.png", "/slices/1/overlay.png", "/slices/1/mask.png", "/heat", "/dicom", "/fhir"]


def delete_at_step(site, case, step):
    """Delete the case just before a request's `step`th statement, unless that request is writing."""
    statements = []

    def count(connection, cursor, *_):
        statements.append(None)
        if len(statements) == step and not cursor.connection.writing:
            with site.session() as db:
                retention.delete_case_and_commit(db, case.id)

    event.listen(site.engine, "before_cursor_execute", count, insert=True)
    return statements, lambda: event.remove(site.engine, "before_cursor_execute", count)


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        *(("GET", f"/cases/{{0.id}}{tail}", None) for tail in READS),
        ("PUT", "/cases/{0.id}/vote", {"label": "CAP"}),
        ("GET", "/uploads/{0.upload_id}", None),
        ("POST", "/cases/search", {}),
    ],
)
def test_a_deletion_at_any_step_of_a_request_gives_its_answer_or_404(
    site, client, make_case, method, path, body
):
    reader, seen = client("senior"), set()
    for step in range(1, 60):
        case = make_case("CAP")
        statements, stop = delete_at_step(site, case, step)
        seen.add(reader.request(method, path.format(case), json=body).status_code)
        stop()
        if len(statements) < step:
            break
    assert seen == ({200} if "search" in path else {200, 404})


def test_a_file_that_the_storage_has_lost_is_no_outage(site, client, make_case):
    case = make_case()
    site.blobs.delete_tree(f"cases/{case.id}")
    lost = client("senior").get(f"/cases/{case.id}/slices/0/image.png")
    assert (lost.status_code, "missing" in lost.json()["detail"]) == (500, True)


def test_a_case_is_not_deleted_while_its_storage_is_away(site, client, make_case):
    admin, case = client("admin"), make_case()
    away = site.blobs.root.rename(site.blobs.root.with_name("away"))
    assert admin.delete(f"/cases/{case.id}").status_code == 503
    away.rename(site.blobs.root)
    assert admin.get(f"/cases/{case.id}/slices/0/image.png").status_code == 200
    assert admin.get("/admin/audit?action=delete").json()["events"] == []


def test_ready_says_what_an_upload_would_meet(site, db, client, monkeypatch):
    def both():
        sent = client("service").post("/predict?wait=0", files={"files": ("a", b"x")})
        return client().get("/readyz"), sent

    job_queue.report_alive_and_commit(db, "here", list(job_queue.QUEUES), 600)
    monkeypatch.setattr(Broker, "check", lambda _: 1 / 0)
    ready, sent = both()
    assert (ready.status_code, sent.status_code, "broker" in ready.json()["warning"]) == (200, 202, True)
    site.blobs.root.rename(site.blobs.root.with_name("away"))
    ready, sent = both()
    assert (ready.status_code, ready.json()) == (503, sent.json())
