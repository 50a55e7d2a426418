"""Security headers, request ids and metrics."""

import uuid

import pytest
from prometheus_client.parser import text_string_to_metric_families

from drapnet.accounts import set_up
from drapnet.reading_room import worklist
from drapnet.registry.versions import register_shipped_and_commit, serving_version
from drapnet.uploads import intake


@pytest.mark.parametrize("path", ["/", "/docs", "/healthz", "/cases", "/nowhere"])
def test_every_answer_has_a_strict_policy_and_is_not_cached(client, path):
    headers = client().get(path, follow_redirects=False).headers
    assert "default-src 'self'" in headers["content-security-policy"]
    assert "frame-ancestors 'none'" in headers["content-security-policy"]
    assert "unsafe" not in headers["content-security-policy"]
    assert headers["x-content-type-options"] == "nosniff"
    assert headers["cache-control"] == "no-store"
    assert "strict-transport-security" not in headers


def test_a_proxys_request_id_is_kept_only_if_it_is_a_uuid(client):
    def answered(offered):
        return client().get("/healthz", headers={"X-Request-ID": offered}).headers["x-request-id"]

    assert answered(given := str(uuid.uuid4())) == given
    assert uuid.UUID(answered("Doe^Jane"))


def test_a_crash_is_answered_in_json_with_its_request_id(client, monkeypatch):
    monkeypatch.setattr(worklist, "page", lambda *_: int("Doe^Jane"))
    answer = client("junior").get("/cases")
    assert answer.status_code == 500
    assert answer.headers["x-request-id"] in answer.json()["detail"]
    assert "Doe" not in answer.text
    assert "content-security-policy" in answer.headers


def test_a_crash_on_a_page_is_answered_with_a_page(client, monkeypatch):
    monkeypatch.setattr(set_up, "needed", lambda *_: 1 / 0)
    answer = client().get("/sign-in", headers={"Accept": "text/html"})
    assert (answer.status_code, answer.headers["content-type"]) == (500, "text/html; charset=utf-8")
    assert answer.headers["x-request-id"] in answer.text


@pytest.mark.both_databases
def test_metrics_give_the_queue_results_model_and_latency(client, db, blobs, make_case):
    register_shipped_and_commit(db, blobs)
    case = make_case("CAP", needs_review=True)
    make_case("CAP", needs_review=True, synthetic=True)
    intake.submit_files_and_commit(db, [("a.dcm", b"waiting")])
    client("senior").get(f"/cases/{case.id}")
    text = client("service").get("/metrics").text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def value(name, **labels):
        [found] = [one for one in samples if one.name == f"drapnet_{name}" and one.labels == labels]
        return found.value

    assert value("queue_depth", queue="slices") == 1
    assert value("queue_age_seconds", queue="slices") > value("queue_age_seconds", queue="scans") == 0
    assert value("results", label="CAP", needs_review="true") == 1
    assert value("results", label="SPT", needs_review="false") == 0
    assert value("model_info", version=serving_version(db)) == 1
    assert value("request_seconds_count", method="GET", route="/cases/{case_id}", status="200") >= 1
    assert case.id not in text


def test_metrics_are_not_for_strangers_or_readers(client):
    assert client().get("/metrics").status_code == 401
    assert client("junior").get("/metrics").status_code == 403
