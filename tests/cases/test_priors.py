"""A patient's other studies, and who may see their answers."""

import json
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis.strategies import floats
from sqlalchemy import update

from drapnet import wording
from drapnet.store.tables.cases import Case
from drapnet.store.tables.results import Result
from tests.readers import vote


@pytest.fixture
def scan(make_case):
    def make(day, percent, label="COVID-19", **details):
        visit = {"patient_id": "P-4711", "study_date": day, "study_uid": f"1.2.{day}"} | details
        return make_case(label, percent=percent, **visit)

    return make


def seen_by(reader, case):
    return reader.get(f"/cases/{case.id}").json()


@pytest.mark.both_databases
def test_studies_are_in_the_order_of_scanning_and_the_summary_gives_the_latest_change(client, scan):
    later, now, second, first = (
        scan("20250401", 2),
        scan("20250301", 12.5),
        scan("20250201", 5),
        scan("20250101", 20),
    )
    scan("20250215", 40, patient_id="P-4712")

    case = seen_by(client("junior"), now)

    assert [
        (one["id"], one["order"], one["change"]["percent"], one["change"]["ml"]) for one in case["priors"]
    ] == [
        (first.id, "earlier", -7.5, -300),
        (second.id, "earlier", 7.5, 300),
        (later.id, "later", -10.5, -420),
    ]
    assert case["comparison"] == (
        "Since the scan of 1 Feb 2025, opacities went from 5.0% (200 mL) to 12% (500 mL): "
        "+7.5 points, +300 mL."
    )
    assert case["summary"].endswith(case["comparison"])
    assert seen_by(client("junior"), first)["comparison"] is None


def test_a_study_is_listed_once_by_its_most_serious_series_and_never_beside_itself(client, scan):
    scan("20250101", 0, "HC", suitability=0.9)
    ill = scan("20250101", 5, suitability=0.1)
    now = scan("20250301", 10)
    scan("20250301", 10, patient_name="Spelt^Otherwise")
    assert [one["id"] for one in seen_by(client("junior"), now)["priors"]] == [ill.id]


@pytest.mark.parametrize("placeholder", ["", "ANON", "anonymous", "0"])
def test_a_placeholder_id_links_no_one(client, scan, placeholder):
    scan("20250101", 5, patient_id=placeholder)
    assert seen_by(client("junior"), scan("20250301", 10, patient_id=placeholder))["priors"] == []


def test_two_scans_of_one_day_are_ordered_by_their_times_and_undated_ones_not_at_all(client, scan):
    evening = scan("20250101", 10, study_time="1930", study_uid="1.2.1")
    scan("20250101", 5, study_time="08:15:00", study_uid="1.2.2")
    undated = scan("", 20)
    case = seen_by(client("junior"), evening)
    assert [one["order"] for one in case["priors"]] == ["unknown", "earlier"]
    assert "Since the scan of 1 Jan 2025" in case["summary"]
    assert "which came first is not known" in seen_by(client("junior"), undated)["summary"]


@pytest.mark.parametrize(
    ("table", "change"),
    [
        (Case, {"opacity_ml": None}),
        (Case, {"finding": None, "opacity_percent": None, "opacity_ml": None}),
        (Result, {"review_reasons": [{"code": "partial_lungs", "reason": "A part."}]}),
    ],
    ids=["lone slice", "older result", "part of the lungs"],
)
def test_only_whole_measured_lungs_are_compared(client, scan, db, table, change):
    before = scan("20250101", 5)
    db.execute(update(table).values(change))
    db.commit()
    now = scan("20250301", 10)
    for case in map(partial(seen_by, client("junior")), (before, now)):
        assert (case["comparison"], [one["change"] for one in case["priors"]]) == (None, [None])


def test_a_service_account_learns_only_of_its_own_scans(client, scan):
    ris = client("service")
    own = scan("20250101", 20, owner=ris.user)
    scan("20250201", 5, owner=client("service", "another").user)
    case = seen_by(ris, scan("20250301", 10, owner=ris.user))
    assert [one["id"] for one in case["priors"]] == [own.id]
    assert "1 Jan 2025" in case["summary"]


def test_a_blind_reader_must_have_voted_on_both_scans(client, scan, site):
    site.settings.blind_reading = True
    leading = scan("20250101", 0, "HC", suitability=0.9)
    before, now = scan("20250101", 37), scan("20250301", 10)
    for name, first, second in (("ann", before, now), ("ben", now, before)):
        reader = client("junior", name)
        vote(reader, first, "HC")
        case = seen_by(reader, now)
        [prior] = case["priors"]
        assert (prior["id"], prior["model_hidden"], prior["finding"]) == (leading.id, True, None)
        assert not any(
            leak in json.dumps(case) for leak in ("37%", "1,480", "1480.0", "Since", "Clear lungs")
        )
        vote(reader, second, "HC")
        assert "from 37% (1,480 mL)" in seen_by(reader, now)["summary"]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(floats(-100, 100), floats(-5000, 5000))
def test_a_change_keeps_its_sign_and_zero_has_none(points, millilitres):
    for text, value in zip(
        wording.change_text(points, millilitres).split(", "), (points, millilitres), strict=True
    ):
        number = float(text.split()[0].replace("\N{MINUS SIGN}", "-").replace(",", ""))
        assert number == pytest.approx(value, abs=0.5)
        assert text[0].isdigit() == (number == 0)
