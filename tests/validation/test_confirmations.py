import pytest

from drapnet.reading_room.independence import independent_labels
from tests.readers import put


def load(client, text, **query):
    return client.post("/confirmations/csv", content=text, params=query)


def statuses(answer):
    assert answer.status_code == 200, answer.text
    return [row["status"] for row in answer.json()["rows"]]


@pytest.mark.both_databases
def test_each_row_is_told_what_became_of_it(client, make_case, db):
    series = [make_case(accession="A1", patient_id="p1", study_uid="1") for _ in range(2)]
    twins = [make_case(accession="A2", patient_id=patient) for patient in ("p2", "p3")]
    make_case(accession="A3")
    text = (
        "\ufeffResults of March\r\n\r\nAccession No.;Result;Test;MRN\r\n"
        "A1 ;Tuberculosis;GeneXpert;\r\nA2;CAP;;\r\nA2;covid;;p3\r\nA9;CAP;;\r\n1,2E+11;CAP;;\r\n"
        "A3;negative;;\r\nA3;CAP;guess;\r\nA3;CAP;;\r\nA3;SPT;;\r\n;CAP;;\r\n"
    )
    answer = load(client("integration"), text, method="culture")
    rest = ["no_case", "no_case", "invalid", "invalid", "conflict", "conflict", "invalid"]
    assert statuses(answer) == ["confirmed", "several", "confirmed", *rest]
    rows = answer.json()["rows"]
    assert (rows[1]["row"], set(rows[1]["cases"])) == (5, {case.id for case in twins})
    assert "spreadsheet" in rows[4]["detail"]
    assert independent_labels(db) == {series[0].id: "SPT", series[1].id: "SPT", twins[1].id: "COVID-19"}
    again = load(client("admin"), text, method="culture")
    assert statuses(again) == ["unchanged", "several", "unchanged", *rest]
    assert "A1" not in client("admin").get("/admin/audit").text


def test_a_seniors_diagnosis_is_replaced_only_when_asked_and_keeps_its_slices_when_backed(
    client, make_case, db
):
    senior, ris = client("senior"), client("integration")
    ruled, backed = make_case(accession="A1"), make_case(accession="A2")
    put(senior, ruled, "confirmation", label="CAP", method="pcr")
    put(senior, backed, "confirmation", label="SPT", method="other", slices=[2])
    assert independent_labels(db) == {ruled.id: "CAP"}
    db.rollback()
    results = [{"accession": name, "label": "SPT", "method": "culture"} for name in ("A1", "A2")]
    assert statuses(ris.post("/confirmations", json={"results": results})) == ["conflict", "confirmed"]
    forced = ris.post("/confirmations", json={"results": results, "replace": True})
    assert statuses(forced) == ["replaced", "unchanged"]
    assert client("admin").get(f"/cases/{backed.id}").json()["reading"]["confirmation"]["slices"] == [2]
    assert independent_labels(db) == {ruled.id: "SPT", backed.id: "SPT"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no header row"),
        (b"accession,label\n", "no results"),
        ("accession,label\nA1,SPT".encode("utf-16"), "UTF-8"),
        (b"accession,label\n" + b"A1,SPT\n" * 5001, "more than 5,000 rows"),
        (b"accession,label\nA1,SPT\nA2,SPT,x", "line 3"),
    ],
    ids=["empty", "header only", "UTF-16", "too long", "ragged"],
)
def test_a_file_that_cannot_be_read_changes_nothing(client, make_case, db, content, message):
    make_case(accession="A1")
    assert message in load(client("admin"), content, method="pcr").json()["detail"]
    assert independent_labels(db) == {}
