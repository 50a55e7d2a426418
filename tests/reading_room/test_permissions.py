import pytest

from tests.readers import agree, listed, put, vote


@pytest.fixture
def blind(settings):
    settings.blind_reading = True


def all_that_is_shown(reader, case):
    """Every answer about the case, with what names this very case taken out."""
    body = reader.get(f"/cases/{case.id}").json()
    row = next(row for row in reader.get("/cases").json()["cases"] if row["id"] == case.id)
    filters = ("to_read", "needs_senior", "disputed", "differs", "needs_review", "updated")
    shown = [body, row, [name for name in filters if case.id in listed(reader, name)]]
    for own in ("created_at", "upload_id", "result_id"):
        body.pop(own)
        row.pop(own, None)
    return str(shown).replace(case.id, "ID")


@pytest.mark.parametrize("passes", [False, True])
def test_cases_with_different_votes_look_the_same_until_one_votes(client, make_case, passes):
    cyd, sue = client("senior", "cyd"), client("senior", "sue")
    first, second = make_case("CAP"), make_case("CAP")
    agree(client, first, "CAP")
    agree(client, second, "SPT", slices=[0])
    put(client("junior", "ann"), second, "feedback", comment="A cavity", key_slices=[2], answer_right=False)
    put(sue, second, "confirmation", label="SPT", method="culture")
    if passes:
        times = [vote(cyd, case, "pass")["reading"]["my_vote"]["at"] for case in (first, second)]
        assert all_that_is_shown(cyd, first).replace(*times) == all_that_is_shown(cyd, second)
    else:
        assert all_that_is_shown(cyd, first) == all_that_is_shown(cyd, second)

    body = vote(cyd, second, "HC")
    assert body["consensus"]["label"] == "SPT"
    assert [one["comment"] for one in body["reading"]["feedback"]] == ["A cavity"]
    assert listed(cyd, "differs") == [second.id]


def test_blind_cases_look_the_same_whatever_the_model_said(blind, client, make_case):
    ann = client("junior", "ann")
    healthy, ill = make_case("HC", keys=[0]), make_case("SPT", keys=[1, 2], needs_review=True)
    assert all_that_is_shown(ann, healthy) == all_that_is_shown(ann, ill)
    assert listed(ann) == [healthy.id, ill.id]
    assert ann.get("/cases/next").json() == {"id": healthy.id}
    assert listed(client("admin")) == [ill.id, healthy.id]


def test_a_blind_vote_reveals_the_model_and_records_that_it_was_hidden(blind, client, make_case, settings):
    ann, case = client("junior", "ann"), make_case("SPT")
    assert vote(ann, case, "pass")["model_hidden"]
    assert ann.put(f"/cases/{case.id}/feedback", json={"answer_right": True}).status_code == 409
    body = vote(ann, case, "SPT")
    assert (body["label"], body["model_hidden"]) == ("SPT", False)
    assert (body["reading"]["my_vote"]["saw_model"], body["reading"]["my_vote"]["slices"]) == (False, [])
    settings.blind_reading = False
    assert vote(client("junior", "bob"), case, "SPT")["reading"]["my_vote"]["saw_model"]


def test_heat_and_the_upload_are_hidden_from_a_blind_reader(blind, client, make_case):
    ann = client("junior", "ann")
    case = make_case("SPT", owner=ann.user)
    heat = [f"/cases/{case.id}/{path}" for path in ("heat", "slices/1/heatmap.png", "slices/1/overlay.png")]
    assert ann.get(f"/cases/{case.id}/slices/1/image.png").status_code == 200
    assert [ann.get(url).status_code for url in heat] == [403] * 3
    for url in ("/uploads", f"/uploads/{case.upload_id}"):
        text = ann.get(url).text
        assert case.id in text
        assert "SPT" not in text
        assert '"key":true' not in text
    vote(ann, case, "HC")
    assert [ann.get(url).status_code for url in heat] == [200] * 3


def test_a_service_account_sees_its_own_cases_and_their_labels_but_no_votes(client, make_case):
    robot = client("service", "robot")
    own = make_case(owner=robot.user, study_uid="1.2", patient_id="7", suitability=0.1)
    foreign = make_case(study_uid="1.2", patient_id="7", suitability=0.9)
    agree(client, own, "CAP")
    put(client("junior", "ann"), own, "feedback", comment="Private")
    assert listed(robot) == listed(robot, text="7") == [own.id]
    body = robot.get(f"/cases/{own.id}")
    assert body.json()["consensus"]["label"] == "CAP"
    for secret in (foreign.id, '"ann"', "Private"):
        assert secret not in body.text + robot.get("/cases").text
    assert robot.get(f"/cases/{foreign.id}").status_code == 404
