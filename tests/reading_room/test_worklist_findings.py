"""The worklist leads with the finding: its order, a study's row, and the filters."""

import pytest
from sqlalchemy import update

from drapnet.cases.ranking import rank_columns
from drapnet.store.tables.cases import Case
from tests.readers import listed, vote


def found(client, **query):
    page = client.post("/cases/search", json=query).json()
    assert page["total"] == len(page["cases"])
    return [row["id"] for row in page["cases"]]


@pytest.fixture
def older(make_case, db):
    def make(label, needs_review=False):
        case = make_case(label, needs_review=needs_review)
        unmeasured = dict.fromkeys(("finding", "differential", "opacity_percent", "opacity_ml"))
        ranked = rank_columns(None, label, needs_review, None, None)
        db.execute(update(Case).filter_by(id=case.id).values(unmeasured | ranked))
        db.commit()
        return case

    return make


@pytest.mark.both_databases
def test_the_greatest_extent_comes_first_and_older_results_rank_by_their_label(client, make_case, older):
    ann = client("junior")
    clear, old_healthy, unsure = make_case("HC"), older("HC"), make_case("HC", needs_review=True)
    old_ill, small, large = older("SPT"), make_case("CAP", percent=0.4), make_case("COVID-19", percent=31)
    rows = ann.get("/cases").json()["cases"]
    assert [row["id"] for row in rows] == [
        one.id for one in (large, small, old_ill, unsure, clear, old_healthy)
    ]
    assert (rows[0]["headline"], rows[0]["impression"]) == (
        "Abnormal: opacities in 31% of the lungs (1,240 mL)",
        "Most like COVID-19; other pneumonia looks the same.",
    )
    assert (rows[2]["finding"], rows[2]["impression"]) == (None, "Likeliest label: Tuberculosis.")
    assert found(ann, finding="abnormal") == [large.id, small.id, old_ill.id]
    assert found(ann, finding="clear") == [clear.id]
    assert found(ann, disease="SPT") == [old_ill.id]
    assert found(ann, disease="CAP") == [large.id, small.id]
    assert found(ann, disease="other", finding="unsure") == [unsure.id]


@pytest.mark.both_databases
def test_a_study_takes_its_most_serious_finding_and_offers_that_series(client, make_case):
    ann, study = client("junior", "ann"), {"study_uid": "1.2", "patient_id": "7"}
    lung = make_case("HC", suitability=0.9, series_description="Lung", **study)
    vote(ann, lung, "HC")
    soft = make_case("CAP", suitability=0.2, **study)
    assert listed(ann) == listed(ann, "to_read") == found(ann, finding="abnormal") == [soft.id]
    assert ann.get("/cases/next", params={"after": lung.id}).json() == {"id": soft.id}
    assert found(ann, finding="clear") == []
    [row] = ann.post("/cases/search", json={"text": "lung"}).json()["cases"]
    assert (row["id"], row["finding"], row["answer_from"]) == (lung.id, "abnormal", soft.id)


def test_no_order_series_or_filter_tells_a_blind_reader_the_answer(client, make_case, settings):
    settings.blind_reading = True
    ann, study = client("junior", "ann"), {"study_uid": "1.2", "patient_id": "7"}
    lung = make_case("HC", suitability=0.9, **study)
    make_case("CAP", suitability=0.2, **study)
    large = make_case("CAP", percent=50)
    assert listed(ann) == listed(ann, "to_read") == [lung.id, large.id]
    assert found(ann, finding="abnormal") == found(ann, finding="clear") == found(ann, disease="CAP") == []
    vote(ann, lung, "HC")
    assert found(ann, finding="clear") == [lung.id]
    assert [row["finding"] for row in ann.get("/cases").json()["cases"]] == ["clear", None]


def test_dates_filter_by_the_study_or_else_by_arrival(client, make_case):
    ann = client("junior")
    first, last, undated = (make_case(study_date=day) for day in ("20260103", "2026.01.31", "00000000"))
    assert found(ann, date_from="2026-01-03", date_to="2026-01-31") == [first.id, last.id]
    assert found(ann, date_to="2026-01-30") == [first.id]
    assert found(ann, date_from=str(undated.created_at.astimezone().date())) == [undated.id]
    for shown in ("3 Jan 2026", "Jan 3, 2026", "03 january", "2026-01-03"):
        assert found(ann, text=shown) == [first.id], shown
    assert found(ann, text="Jan 2026") == [first.id, last.id]


def test_names_are_found_in_plain_letters_and_in_their_own(client, make_case):
    ann = client("junior")
    typed = {
        "Sørensen^Jan": ["sorensen", "SØRENSEN", "jan"],
        "Wałęsa^Lech": ["walesa", "Wałęsa"],
        "Yıldız^İpek": ["yildiz", "YILDIZ ipek", "Yıldız"],
        "Иванов^Пётр": ["иванов", "ivanov"],
        "王^小东": ["王", "wang"],
        "汪^明": ["明"],
    }
    cases = {name: make_case(patient_name=name, study_date="20260131").id for name in typed}
    for name, texts in typed.items():
        for text in texts:
            namesake = [cases["汪^明"]] * (text == "wang")
            assert found(ann, text=text) == [cases[name], *namesake], text


@pytest.mark.both_databases
def test_a_case_is_found_by_its_id_as_shown_and_by_exact_numbers(client, make_case):
    robot = client("integration")
    wanted = make_case(patient_id="P1", accession="A1", study_uid="1.2")
    make_case(patient_id="P12" * 2000, accession="a1", study_uid="1.2.3")
    for text in (wanted.id[-8:], f"Case {wanted.id[-8:].upper()}", wanted.id):
        assert found(robot, text=text) == [wanted.id]
    for query in ({"patient_id": "P1"}, {"accession": "A1"}, {"study_uid": "1.2", "accession": "A1"}):
        assert found(robot, **query) == [wanted.id]
    for query in ({"accession": ""}, {"accession": "A%"}, {"accession": "A1", "patient_id": "P"}):
        assert found(robot, **query) == []


def test_a_case_with_no_patient_is_known_by_its_file_and_reference(client, make_case):
    ann, case = client("junior"), make_case(reference="Ward 7/B-12")
    make_case(patient_name="Roe^Jane")
    assert found(ann, text="0.dcm") == found(ann, text="ward 7/b-12") == [case.id]
    for body in (ann.get("/cases").json()["cases"][0], ann.get(f"/cases/{case.id}").json()):
        assert (body["file_name"], body["reference"]) == ("0.dcm", "Ward 7/B-12")
