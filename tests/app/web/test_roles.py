"""Every route, as every role and as no one. A route that is not named here is held to a safe default."""

import re

import numpy as np
import pytest
from fastapi.routing import iter_route_contexts
from sqlalchemy import update

from drapnet.registry.versions import register_shipped_and_commit
from drapnet.store.tables.accounts import ROLES
from drapnet.store.tables.reading_room import StoredFinalLabel, Vote
from tests.readers import agree, put

SENIORS = ("senior", "lead")
READERS = ("junior", *SENIORS)
ADMINS = ("lead", "admin")
STAFF = (*READERS, "admin")
ANYONE = (None, *ROLES)
TIMES = re.compile(rb"\d{4}-\d\d-\d\dT[\d:.]+")

EXPECTED = {
    ANYONE: [
        "GET /healthz",
        "GET /readyz",
        "GET /openapi.json",
        "GET /docs",
        "GET /docs/start.js",
        "GET /docs/{name}",
        "GET /static/icon.svg",
        "GET /set-up",
        "POST /set-up",
        "GET /sign-in",
        "GET /sign-on",
        "GET /sign-on/callback",
        "POST /session",
    ],
    ROLES: [
        "DELETE /session",
        "GET /account",
        "PUT /account/password",
        "GET /ui/password",
        "GET /ui/model-card",
        "POST /predict",
        "POST /uploads/sample",
        "GET /uploads",
        "GET /uploads/{upload_id}",
        "GET /cases",
        "POST /cases/search",
        "GET /cases/{case_id}",
        "GET /cases/{case_id}/heat",
        "GET /cases/{case_id}/fhir",
        "GET /cases/{case_id}/masks",
        "GET /cases/{case_id}/dicom",
        "GET /cases/{case_id}/slices/{index}/image.png",
        "GET /cases/{case_id}/slices/{index}/heatmap.png",
        "GET /cases/{case_id}/slices/{index}/overlay.png",
        "GET /cases/{case_id}/slices/{index}/mask.png",
        "GET /cases/{case_id}/slices/{index}/pixels",
    ],
    READERS: ["PUT /cases/{case_id}/vote", "POST /cases/{case_id}/deliveries"],
    SENIORS: ["PUT /cases/{case_id}/settlement"],
    (*SENIORS, "integration"): [
        "PUT /cases/{case_id}/confirmation",
        "DELETE /cases/{case_id}/confirmation",
    ],
    ADMINS: ["DELETE /cases/{case_id}"],
    ("admin", "integration"): ["GET /changes"],
    (*ADMINS, "service"): ["GET /metrics"],
}
STUDY_CASE = "/reader-studies/{study_id}/cases/{position}"
EXPECTED[READERS] += [
    "GET /ui/reader-studies/{study_id}",
    "POST /reader-studies/{study_id}/next",
    f"PUT {STUDY_CASE}/reads/{{arm}}",
    *(f"GET {STUDY_CASE}/{part}" for part in ("heat", "masks", "slices/{index}/pixels")),
]
EXPECTED[*SENIORS, "admin"] = [
    "GET /reader-studies/{study_id}",
    "GET /ui/evidence",
    *(f"GET /evidence{part}" for part in ("", "/model-in-view", "/cases.csv", "/rules", "/drift")),
]
EXPECTED[*SENIORS, "admin", "integration"] = ["POST /confirmations", "POST /confirmations/csv"]
NAMED = {route: roles for roles, routes in EXPECTED.items() for route in routes}


def allowed(route):
    return NAMED.get(route, ADMINS if re.search(r" (/ui)?/admin\b", route) else STAFF)


@pytest.fixture
def routes(app):
    """A mounted folder is tried by one of its files."""
    found = []
    for route in iter_route_contexts(app.routes):
        path = route.path if route.methods else f"{route.path}/icon.svg"
        found += [f"{method} {path}" for method in sorted(route.methods or ["GET"]) if method != "HEAD"]
    return found


def call(client, route, case):
    method, path = route.split()
    known = {"case_id": case.id, "upload_id": case.upload_id, "index": "1"}
    url = re.sub(r"\{(\w+)[^}]*\}", lambda name: known.get(name[1], "0"), path)
    body = None if method == "GET" else {}
    return client.request(method, url, params={"wait": 0}, json=body, follow_redirects=False)


def outcome(answer):
    if answer.status_code == 401 or answer.headers.get("location", "").startswith("/sign-in"):
        return "sign in"
    return {403: "forbidden", 500: "crashed"}.get(answer.status_code, "let in")


def test_every_named_route_exists(routes):
    assert set(NAMED) <= set(routes)


@pytest.mark.parametrize("role", ANYONE)
def test_each_route_lets_in_its_roles_and_no_other(routes, client, make_case, db, blobs, role):
    register_shipped_and_commit(db, blobs)
    client("admin", "root")
    caller = client(role)
    case = make_case("CAP", owner=caller.user if role else None)
    refusal = "forbidden" if role else "sign in"
    last = "DELETE /cases/{case_id}"
    found = {route: outcome(call(caller, route, case)) for route in sorted(routes, key=last.__eq__)}
    expected = {route: "let in" if role in allowed(route) else refusal for route in routes}
    expected["GET /sign-on/callback"] = "forbidden"  # No one has started a sign-on.
    if role is None:
        found["GET /set-up"] = found["GET /set-up"].replace("sign in", "let in")  # There is an admin already.
    assert found == expected


def test_a_disabled_account_is_no_one(routes, client, make_case):
    former, case = client("admin", "former"), make_case()
    assert client("admin").patch("/admin/users/former", json={"disabled": True}).status_code == 200
    private = [route for route in routes if None not in allowed(route)]
    assert [route for route in private if outcome(call(former, route, case)) != "sign in"] == []


def test_no_route_shows_a_service_account_someone_elses_case(routes, client, make_case):
    robot, case = client("service"), make_case(owner=client("service", "other").user, patient_name="Roe^Jane")
    for route in routes:
        answer = call(robot, route, case)
        if "{case_id}" in route or "{upload_id}" in route:
            assert answer.status_code in (403, 404), route
        else:
            assert case.id not in answer.text, route
        assert "Roe^Jane" not in answer.text, route


@pytest.mark.parametrize("role", SENIORS)
def test_no_route_tells_a_blind_reader_what_the_model_or_the_others_said(
    routes, client, make_case, settings, role
):
    pixels = list(np.random.default_rng(0).integers(-1000, 200, (3, 64, 64), np.int16))
    ill = make_case("SPT", pixels=pixels, keys=[0, 2], needs_review=True)
    healthy = make_case("HC", pixels=pixels)
    agree(client, ill, "other", slices=[0])
    agree(client, healthy, "HC")
    put(client("junior", "ann"), ill, "feedback", comment="A spiculated mass")
    settings.blind_reading = True
    reader = client(role)

    def seen(route, case):
        answer = call(reader, route, case)
        assert "spiculated" not in answer.text, route
        return answer.status_code, re.sub(rb"[0-9a-f]{32}|\d{4}-\d\d-\d\dT[\d:.]+", b"", answer.content)

    for route in routes:
        if route.startswith("GET") and "/docs" not in route and "/metrics" not in route:
            assert seen(route, ill) == seen(route, healthy), route


def test_no_route_changes_for_a_lead_with_what_others_voted(routes, client, make_case, db):
    lead, case = client("lead"), make_case("CAP", patient_id="7")
    make_case("CAP", patient_id="7", study_date="20200101")
    agree(client, case, "CAP")
    # The supply for retraining is a total of the whole site. The others change with each request.
    left_out = ("/retraining/labels", "/metrics", "/admin/audit", "/dicom")
    reads = [route for route in routes if route.startswith("GET") and not route.endswith(left_out)]

    def seen():
        return {route: TIMES.sub(b"", call(lead, route, case).content) for route in reads}

    before = seen()
    for table in (Vote, StoredFinalLabel):
        db.execute(update(table).values(label="SPT"))
    db.commit()
    after = seen()
    assert [route for route in before if before[route] != after[route]] == []
