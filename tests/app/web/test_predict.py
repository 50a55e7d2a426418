import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from sqlalchemy import func, select

from app.cli.main import main
from app.web.receiving import Form
from drapnet.jobs import job_queue, leases
from drapnet.labels import NOTICE
from drapnet.phantom.files import dicom_bytes, png_bytes, scan_files
from drapnet.store.tables.cases import Case
from drapnet.store.tables.jobs import Job
from drapnet.store.tables.results import Result
from drapnet.uploads import intake
from worker.runtime import runner

SLICE = dicom_bytes("COVID-19", size=256)


def send(client, *files, wait=0, key=None, **fields):
    parts = [("files", file) for file in files or [("a.dcm", SLICE)]]
    headers = {"Idempotency-Key": key} if key else {}
    return client.post(f"/predict?wait={wait}", files=parts, data=fields, headers=headers)


def stored(site):
    return [*site.blobs.keys("incoming"), *site.blobs.scratch.iterdir()]


@pytest.mark.both_databases
def test_an_upload_is_accepted_then_answered_as_the_command_answers(client, work, site, tmp_path, capsys):
    files = {"é 1.dcm": SLICE, "notes.txt": b"not an image"}
    ris = client("service")
    accepted = send(ris, *files.items(), reference="order 7")
    assert (accepted.status_code, accepted.json()["status"]) == (202, "queued")
    work()
    body = ris.get(accepted.headers["Location"]).json()
    assert (body["status"], body["reference"], body["notice"]) == ("done", "order 7", NOTICE)
    assert stored(site) == []

    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(SystemExit):
        main(["predict", "--json", *(str(tmp_path / name) for name in files)])
    printed = json.loads(capsys.readouterr().out)
    assert (body.keys(), body["skipped"]) == (printed.keys(), printed["skipped"])
    [case] = body["cases"]
    for url in ("image_url", "heatmap_url", "overlay_url", "mask_url"):
        assert ris.get(case["slices"][0][url]).headers["content-type"] == "image/png"
        case["slices"][0][url] = None
    assert case == printed["cases"][0] | {"id": case["id"]}


def test_a_reading_that_loses_its_lease_leaves_no_case_and_no_pixels(client, work, site, db, monkeypatch):
    work()
    send(client("service"))
    [lease] = leases.claim(site, job_queue.SLICES)
    monkeypatch.setattr(leases, "PROGRESS_SECONDS", 3600)
    job_queue.cancel(db, lease.id)
    db.commit()
    runner.run([lease])
    assert (db.scalar(select(Case)), list(site.blobs.keys("cases"))) == (None, [])


def test_an_upload_with_nothing_to_diagnose_is_422_with_the_reasons(client, work, site):
    ris = client("service")
    send(ris, ("empty.dcm", b""), key="k")
    work()
    response = send(ris, ("empty.dcm", b""), key="k")
    assert (response.status_code, response.json()["status"]) == (422, "failed")
    assert response.json()["detail"] and response.json()["skipped"][0]["code"] == "empty"
    assert stored(site) == []


@pytest.mark.parametrize(("one_case", "cases"), [("false", 2), ("true", 1)])
def test_loose_pictures_are_one_case_only_when_the_sender_says(client, work, one_case, cases):
    ann = client("junior")
    pictures = [(f"{n}.png", png_bytes(size=256, level=0.4 + n / 10)) for n in range(2)]
    location = send(ann, *pictures, one_case=one_case).headers["Location"]
    work()
    assert len(ann.get(location).json()["cases"]) == cases
    assert ann.get("/uploads").json()[0]["case_count"] == cases


def test_waiting_slices_share_a_forward_pass_and_keep_their_own_answers(client, work, site, monkeypatch):
    from drapnet.model.ensemble import Ensemble

    sizes, predict = [], Ensemble.predict
    monkeypatch.setattr(Ensemble, "predict", lambda self, x: sizes.append(len(x)) or predict(self, x))
    ris = client("service")
    sent = {n: send(ris, (f"{n}.dcm", dicom_bytes(seed=n, size=256))).headers["Location"] for n in range(3)}
    work()
    assert sizes == [3]
    for n, location in sent.items():
        assert ris.get(location).json()["cases"][0]["slices"][0]["file"] == f"{n}.dcm"


def test_a_small_zip_that_holds_a_scan_leaves_the_slices_queue(client, db, work):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writing:
        for name, content in scan_files(size=128, slices=20):
            writing.writestr(name, content)
    ris = client("service")
    location = send(ris, ("scan.zip", archive.getvalue())).headers["Location"]
    assert db.scalar(select(Job.queue)) == job_queue.SLICES
    work()
    assert db.scalar(select(Job.queue)) == job_queue.SCANS
    assert ris.get(location).json()["progress"] == {"done": 20, "total": 20}


@pytest.mark.both_databases
def test_retries_with_one_key_make_one_upload_even_at_once(client, site):
    ris = client("service")
    with ThreadPoolExecutor(4) as pool:
        ids = set(pool.map(lambda _: send(ris, key="k").json()["id"], range(4)))
    assert len(ids) == len(stored(site)) == 1
    assert "other files" in send(ris, ("a.dcm", b"other"), key="k").json()["detail"]
    assert send(client("service", "another"), key="k").json()["id"] not in ids


def test_a_full_queue_refuses_new_uploads_but_not_a_retry(client, settings, make_case):
    settings.max_queue = 1
    ann = client("junior")
    assert send(ann, key="first").status_code == 202
    refused = send(ann)
    assert (refused.status_code, refused.headers["Retry-After"].isdigit()) == (503, True)
    assert send(ann, key="first").status_code == 202
    assert ann.get(f"/cases/{make_case().id}/slices/0/image.png").status_code == 200


def test_a_nearly_full_disk_refuses_uploads(client, settings, site):
    settings.min_free_bytes = 2**60
    refused = send(client("service"))
    assert (refused.status_code, "disk" in refused.json()["detail"]) == (503, True)
    assert stored(site) == []


@pytest.mark.parametrize(("limit", "value"), [("MAX_FILES", 2), ("MAX_BYTES", 25)])
def test_an_upload_past_a_limit_is_refused_and_leaves_nothing(client, site, monkeypatch, limit, value):
    monkeypatch.setattr(intake, limit, value)
    refused = send(client("service"), *[("a", b"0123456789")] * 3)
    assert (refused.status_code, "limit" in refused.json()["detail"]) == (413, True)
    assert stored(site) == []


PART = b'--x\r\nContent-Disposition: form-data; name="%s"\r\n\r\n%s\r\n'


@pytest.mark.parametrize(
    ("body", "word"),
    [
        (PART % (b"files", b"cut short"), "early"),
        (PART % (b"reference", b"7") + b"--x--", "no file"),
        (PART % (b"onecase", b"true") + b"--x--", "unknown field"),
        (PART % (b"files", b"") + PART % (b"one_case", b"maybe") + b"--x--", "true or false"),
        (b"--x\r\n\x00: y\r\n", "malformed"),
    ],
)
def test_a_wrong_form_is_refused_in_words(client, site, body, word):
    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    refused = client("service").post("/predict", content=body, headers=headers)
    assert (refused.status_code, word in refused.json()["detail"]) == (422, True)
    assert stored(site) == []


@hypothesis_settings(
    derandomize=True, max_examples=40, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(contents=st.lists(st.binary(max_size=60), min_size=1, max_size=5), step=st.integers(1, 90))
def test_files_are_stored_exactly_however_the_request_is_cut(site, contents, step):
    contents = [content.replace(b"--x", b"--") + b"\r\n-" for content in contents]
    body = b"".join(PART % (b"files", content) for content in contents) + b"--x--"
    with intake.UploadWriter(site) as writer:
        form = Form("multipart/form-data; boundary=x", writer, fingerprinted=False)
        form.feed([body[at : at + step] for at in range(0, len(body), step)])
        writer.publish()
    assert [site.blobs.read(file["blob"], file["start"], file["size"]) for file in writer.files] == contents


def test_nothing_is_stored_for_someone_who_is_not_signed_in(client, site):
    assert send(client()).status_code == 401
    assert stored(site) == []


def test_a_service_account_reads_only_its_own_uploads(client):
    location = send(client("service", "one")).headers["Location"]
    assert client("service", "two").get(location).status_code == 404
    assert client("service", "one").get(location).status_code == 200


def test_a_running_upload_shows_its_progress(client, site):
    ris = client("service")
    location = send(ris).headers["Location"]
    [lease] = leases.claim(site, job_queue.SLICES)
    lease.progressed_at -= 10
    lease.progress(done=3, total=9)
    body = ris.get(location).json()
    assert (body["status"], body["progress"]) == ("running", {"done": 3, "total": 9})


def test_a_blind_reader_does_not_learn_the_answer_from_their_upload(client, settings, make_case):
    settings.blind_reading = True
    ann = client("junior")
    case = make_case("CAP", owner=ann.user)
    assert "CAP" not in ann.get(f"/uploads/{case.upload_id}").text + ann.get("/uploads").text


def test_the_sample_is_synthetic_and_can_be_run_again(client, db, work):
    ann = client("junior")
    ann.post("/uploads/sample?wait=0")
    work()
    case = db.scalars(select(Case)).one()
    assert case.synthetic
    assert ann.post(f"/cases/{case.id}/rerun?wait=0").status_code == 202
    work()
    first, second = db.scalars(select(Result).order_by(Result.created_at))
    assert (first.label, first.key_slices) == (second.label, second.key_slices)
    assert first.probabilities == pytest.approx(second.probabilities, abs=1e-4)
    assert db.scalar(select(func.count()).where(Case.result_id == second.id)) == 1


def test_ready_needs_a_live_worker(client, db):
    assert client().get("/healthz").status_code == 200
    assert "worker" in client().get("/readyz").json()["detail"]
    job_queue.report_alive_and_commit(db, "here", list(job_queue.QUEUES), 60)
    assert client().get("/readyz").status_code == 200
    job_queue.report_alive_and_commit(db, "here", list(job_queue.QUEUES), -1)
    assert client().get("/readyz").status_code == 503


def test_the_docs_page_loads_only_from_this_site(client):
    page = client().get("/docs").text
    assert "//" not in page
    for name in ("swagger-ui.css", "swagger-ui-bundle.js", "start.js"):
        assert f"/docs/{name}" in page and client().get(f"/docs/{name}").status_code == 200
    assert "/predict" in client().get("/openapi.json").json()["paths"]
