"""The roles that do two jobs: a lead reads and administers, and an integration speaks for a RIS."""

from drapnet.accounts.roles import ABILITIES, DESCRIPTIONS
from drapnet.registry import versions
from drapnet.registry.comparison import Judged, Said, compare
from drapnet.registry.reports import store_comparison
from drapnet.store.tables.accounts import ROLES
from tests.readers import agree, listed, put, vote


def test_no_role_both_votes_and_sees_every_vote():
    assert tuple(ABILITIES) == tuple(DESCRIPTIONS) == ROLES
    assert not [role for role, may in ABILITIES.items() if {"vote", "see_every_vote"} <= may]


def test_a_lead_sees_no_vote_on_the_admins_pages_before_voting(client, make_case):
    lead, case = client("lead"), make_case("CAP")
    agree(client, case, "SPT", slices=[0])
    put(client("junior", "ann"), case, "feedback", heatmap="misled")

    def shown():
        figures = lead.get("/admin/statistics").json()
        events = lead.get("/admin/audit", params={"case_id": case.id, "action": "vote"}).json()["events"]
        return [
            lead.get(f"/cases/{case.id}").json()["consensus"]["label"],
            lead.get("/cases").json()["cases"][0]["consensus"]["label"],
            sum(map(sum, figures["confusion"])),
            figures["feedback"]["misled"],
            any(event["detail"] for event in events),
        ]

    assert shown() == [None, None, 0, 0, False]
    vote(lead, case, "pass")
    assert shown() == [None, None, 0, 0, False]
    vote(lead, case, "CAP")
    assert shown() == ["SPT", "SPT", 1, 1, True]


def test_a_lead_is_the_senior_that_a_split_waits_for_and_may_be_the_only_admin(client, make_case):
    lead, case = client("lead", "lea"), make_case("CAP")
    vote(client("junior", "ann"), case, "CAP")
    assert vote(client("junior", "bob"), case, "HC")["consensus"]["state"] == "needs_senior"
    assert listed(lead, "to_read") == [case.id]
    assert vote(lead, case, "CAP")["consensus"] == {"state": "final", "label": "CAP"}
    assert lead.patch("/admin/users/lea", json={"role": "senior"}).status_code == 409
    assert lead.patch("/admin/users/lea", json={"role": "admin"}).status_code == 200


def test_an_integration_reads_every_answer_and_label_and_confirms_but_sees_no_vote(
    client, make_case, settings
):
    settings.blind_reading = True
    ris, case = client("integration"), make_case("CAP")
    agree(client, case, "SPT", slices=[0])
    body = ris.get(f"/cases/{case.id}").json()
    assert (body["label"], body["consensus"]["label"], body["reading"]["votes"]) == ("CAP", "SPT", [])
    assert listed(ris) == [case.id]
    assert put(ris, case, "confirmation", label="other", method="histology")["consensus"]["label"] == "other"
    assert ris.put(f"/cases/{case.id}/vote", json={"label": "CAP"}).status_code == 403


def test_an_integration_searches_exactly_and_each_of_its_reads_is_audited(client, make_case):
    ris, root = client("integration", "ris"), client("admin")
    case = make_case(accession="A1", study_uid="1.2.3", patient_id="P1")
    make_case(accession="A11", study_uid="1.2.33", patient_id="P11")
    for exact in ({"accession": "A1"}, {"study_uid": "1.2.3"}, {"patient_id": "P1"}):
        assert [row["id"] for row in ris.post("/cases/search", json=exact).json()["cases"]] == [case.id]
    for path in ("/changes", f"/cases/{case.id}", f"/cases/{case.id}/fhir"):
        assert ris.get(path).status_code == 200
    log = root.get("/admin/audit", params={"user": "ris", "case_id": case.id}).json()["events"]
    assert [event["action"] for event in reversed(log)] == [*["listed"] * 3, "feed", "view", "download"]


def test_a_models_comparison_lists_for_a_lead_only_the_cases_that_they_voted_on(client, make_case, db, blobs):
    lead, cases = client("lead"), [make_case("CAP"), make_case("CAP")]
    versions.register_shipped_and_commit(db, blobs)
    version = versions.serving_version(db)
    old, new = (Said(label=label, needs_review=False) for label in ("CAP", "SPT"))
    judged = [
        Judged(case_id=one.id, patient=one.id, truth="SPT", serving=old, candidate=new) for one in cases
    ]
    store_comparison(db, compare(version, version, judged))
    db.commit()

    def listed_for(reader):
        return {
            row["case_id"]
            for row in reader.get(f"/admin/models/{version}").json()["comparison"]["differences"]
        }

    assert (listed_for(lead), len(listed_for(client("admin")))) == (set(), 2)
    vote(lead, cases[0], "CAP")
    assert listed_for(lead) == {cases[0].id}
