import pytest


@pytest.mark.parametrize(
    ("form", "detail"),
    [
        ({"reason": "x" * 5001}, "The reason is too long. Shorten it to 5,000 characters or fewer."),
        ({"reason": " "}, "The reason is not valid: a written reason is needed."),
        ({}, "The reason is missing."),
        ({"reason": "x", "slices": [-1, -2]}, "The slices must be at least 0."),
        ({"reason": "x", "slice{0}": 1}, "There is no field named slice{0}. Check its spelling."),
    ],
)
def test_a_wrong_field_is_named_in_a_plain_sentence(client, make_case, form, detail):
    answer = client("senior").put(f"/cases/{make_case().id}/settlement", json={"label": "CAP", **form})
    assert (answer.status_code, answer.json()["detail"]) == (422, detail)
