"""The DiagnosticReport. fhirclient checks it against R4's models, and fhir.resources checks its values."""

import pytest
from fhir.resources.R4B.diagnosticreport import DiagnosticReport
from fhirclient.models import device, diagnosticreport, observation
from sqlalchemy import null, update

from drapnet.labels import NOTICE
from drapnet.store.tables.results import Result
from tests.readers import agree, vote

R4 = {"Device": device.Device, "Observation": observation.Observation}


def values_in(node):
    yield node
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from values_in(child)


def valid_report(reader, case):
    """The report, and its Observations by id."""
    answer = reader.get(f"/cases/{case.id}/fhir")
    assert answer.headers["content-type"] == "application/fhir+json"
    report = answer.json()
    DiagnosticReport.model_validate(report)
    diagnosticreport.DiagnosticReport({name: report[name] for name in report.keys() - {"contained"}})
    for part in report["contained"]:
        R4[part["resourceType"]](part)
    assert not [value for value in values_in(report) if value in (None, "", [], {})]
    referred = {one["reference"] for one in values_in(report) if isinstance(one, dict) and "reference" in one}
    assert sorted(referred) == sorted(f"#{part['id']}" for part in report["contained"])
    observations = {part["id"]: part for part in report["contained"] if part["resourceType"] == "Observation"}
    assert {one["status"] for one in (report, *observations.values())} == {"preliminary"}
    assert report["meta"]["security"][0]["code"] == "AIAST"
    assert NOTICE in report["conclusion"]
    return report, observations


def amounts(one):
    return {part["code"]["coding"][0]["code"]: part["valueQuantity"]["value"] for part in one["component"]}


def test_the_report_names_its_order_and_carries_the_answer(client, make_case):
    known = {"patient_id": "P7", "accession": "A1", "study_uid": "1.2.3", "study_date": "20260131"}
    case = make_case("SPT", needs_review=True, patient_name="Roe^Jane", **known)
    agree(client, case, "CAP", slices=[0])
    ris = client("integration")
    report, found = valid_report(ris, case)
    named = [report["subject"], *report["basedOn"], *report["imagingStudy"]]
    assert [one["identifier"]["value"] for one in named] == ["P7", "A1", "urn:oid:1.2.3"]
    assert report["effectiveDateTime"] == "2026-01-31"
    assert ris.get(f"/cases/{case.id}").json()["summary"] in report["conclusion"]
    assert "Needs review. The model is unsure." in report["conclusion"]
    assert found["finding"]["valueCodeableConcept"]["coding"][0]["code"] == "abnormal"
    assert [found[f"extent-{side}"]["valueQuantity"]["value"] for side in ("both", "right", "left")] == [
        12.5,
        25,
        0,
    ]
    assert amounts(found["extent-both"])["opacity_ml"] == 500
    assert amounts(found["lesion-1"]) == {"diameter_mm": 30, "ml": 500}
    causes = [one["valueCodeableConcept"]["text"] for one in found["differential"]["component"]]
    assert causes == ["Tuberculosis", "Another disease"]
    assert "CAP" not in str(report)


@pytest.mark.parametrize("details", [{}, {"patient_id": "ANON", "study_date": "20261399", "synthetic": True}])
def test_a_clear_case_of_nobody_is_valid_and_names_no_patient(client, make_case, details):
    report, found = valid_report(client("integration"), make_case("HC", **details))
    assert not report.keys() & {"subject", "effectiveDateTime", "basedOn"}
    assert found["needs-review"]["valueBoolean"] is False
    assert "differential" not in found
    assert ("HTEST" in str(report["meta"])) == bool(details)


def test_an_older_result_gives_its_label(client, make_case, db):
    case = make_case("CAP")
    db.execute(update(Result).values(dict.fromkeys(("finding", "differential", "extent", "lesions"), null())))
    db.commit()
    _, found = valid_report(client("integration"), case)
    assert list(found) == ["label", "needs-review"]


def test_a_blind_reader_gets_it_only_after_voting(client, make_case, settings):
    settings.blind_reading = True
    ann, case = client("lead"), make_case("CAP")
    assert ann.get(f"/cases/{case.id}/fhir").status_code == 403
    vote(ann, case, "HC")
    valid_report(ann, case)
