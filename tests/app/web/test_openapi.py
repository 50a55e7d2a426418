"""schemathesis against our OpenAPI spec, in process and with no worker, so nothing is sent anywhere."""

import os

import hypothesis
import pytest
import schemathesis
from hypothesis import strategies as st
from schemathesis.specs.openapi import checks

from drapnet.registry.versions import register_shipped_and_commit, serving_version

CHECKS = [
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
EXAMPLES = int(os.environ.get("API_EXAMPLES", 12))
# These would look up or call a host that the generator made up.
DIALS_OUT = r"/peers"


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_generated_requests_meet_no_500_and_no_answer_outside_the_spec(
    app, client, db, blobs, make_case, subtests
):
    register_shipped_and_commit(db, blobs)
    version = serving_version(db)
    db.commit()
    schema = schemathesis.openapi.from_asgi("/openapi.json", app).exclude(path_regex=DIALS_OUT)
    callers = [{"Authorization": client(role).headers["Authorization"]} for role in ("senior", "admin")]
    client("junior", "someone")

    def try_out(operation):
        stored = make_case("CAP")
        real = {
            "case_id": stored.id,
            "upload_id": stored.upload_id,
            "index": 0,
            "name": "someone",
            "version": version,
        }
        requests = st.one_of(
            operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode
        )

        @hypothesis.settings(
            max_examples=EXAMPLES,
            derandomize=True,
            deadline=None,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(requests, st.sampled_from([real, real, {}]))
        def send(case, known):
            case.path_parameters |= {name: known[name] for name in case.path_parameters.keys() & known.keys()}
            if operation.get_parameter("wait", "query"):
                case.query = (case.query or {}) | {"wait": 0}
            for headers in callers:
                response = case.call(headers=headers)
                assert response.status_code != 500, case.as_curl_command()
                case.validate_response(response, checks=CHECKS)
                if response.status_code != 403:
                    break

        send()

    operations = [found.ok() for found in schema.get_all_operations()]
    assert len(operations) > 30
    for operation in operations:
        with subtests.test(operation.label):
            try_out(operation)


@pytest.mark.parametrize(
    ("path", "allowed"), [("/session", "DELETE, POST"), ("/cases/7", "DELETE, GET"), ("/cases/next", "GET")]
)
def test_a_wrong_method_is_told_every_right_one(client, path, allowed):
    answer = client().patch(path)
    assert (answer.status_code, answer.headers["allow"]) == (405, allowed)


def test_a_static_file_refuses_other_methods(client):
    assert client().patch("/static/icon.svg").status_code == 405
