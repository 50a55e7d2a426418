import pytest

from drapnet.cases import header_values


@pytest.mark.parametrize(
    ("stated", "born", "scanned", "age"),
    [
        ("054Y", "", "", "54 years"),
        ("54", "", "", "54 years"),
        ("001M", "", "", "1 month"),
        ("054Y", "19000101", "20250101", "54 years"),
        ("", "19700615", "20250614", "54 years"),
        ("000Y", "1970.06.15", "20250615", "55 years"),
        ("", "20240301", "20250101", "10 months"),
        ("", "19000101", "20150101", None),
        ("", "20250101", "20250101", None),
        ("999Y", "", "", None),
        ("old", "19701341", "20250101", None),
    ],
)
def test_age_is_stated_or_worked_out_and_never_a_placeholder(stated, born, scanned, age):
    assert header_values.age(stated, born, scanned) == age


def test_age_and_sex_show_to_a_blind_reader(client, make_case, settings):
    settings.blind_reading = True
    case = client("junior").get(f"/cases/{make_case(age='061Y', sex='F').id}").json()
    assert (case["age"], case["sex"], case["lung_span"], case["tilted"]) == (
        "61 years",
        "female",
        [0, 2],
        False,
    )
