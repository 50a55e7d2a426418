import json
import shutil

import pytest
from sqlalchemy import select

from app.cli.main import main
from drapnet.errors import Conflict
from drapnet.labelled.identity import Learnt, site_secret
from drapnet.model.manifest import MANIFEST_FILE, SHIPPED, Manifest, Seen, fingerprint
from drapnet.registry import bundles, catalogue, promotion, versions
from drapnet.registry.comparison import Judged, Said, compare
from drapnet.registry.reports import count_deleted_cases, store_comparison
from drapnet.store.tables.registry import ComparedCase, ModelChange, ModelComparison

FIRST = Manifest.load().version


@pytest.fixture
def folder_of(tmp_path, db, blobs):
    versions.register_shipped_and_commit(db, blobs)

    def make(version):
        folder = shutil.copytree(SHIPPED, tmp_path / version)
        (folder / MANIFEST_FILE).write_text(
            Manifest.load().model_copy(update={"version": version}).model_dump_json()
        )
        return folder

    return make


@pytest.fixture
def passed(folder_of, db, blobs):
    """passed("a") enters a candidate whose comparison with the serving model is faultless."""

    def enter(version):
        versions.enter(db, blobs, folder_of(version), "added")
        answers = [Said(label=label, needs_review=False) for label in ["HC", "CAP"] * 10]
        judged = [
            Judged(case_id=str(n), patient=str(n), truth=said.label, serving=said, candidate=said)
            for n, said in enumerate(answers)
        ]
        store_comparison(db, compare(version, versions.serving_version(db), judged))
        db.commit()

    return enter


def states(db):
    return {model.version: model.state for model in catalogue.summaries(db)}


@pytest.mark.both_databases
def test_rollbacks_undo_promotions_one_by_one(db, passed):
    for version in "ab":
        passed(version)
        promotion.promote_and_commit(db, version, None)
    assert states(db) == {FIRST: "retired", "a": "retired", "b": "serving"}
    assert [promotion.roll_back_and_commit(db, None) for _ in range(2)] == ["a", FIRST]
    with pytest.raises(Conflict, match="no earlier model"):
        promotion.roll_back_and_commit(db, None)


def test_a_comparison_with_a_former_serving_model_no_longer_counts(db, passed):
    passed("a")
    passed("b")
    promotion.promote_and_commit(db, "a", None)
    with pytest.raises(Conflict, match="not been compared"):
        promotion.promote_and_commit(db, "b", None)


def test_a_site_with_only_shipped_models_follows_an_upgrade_and_can_return(db, blobs, folder_of):
    upgrade = folder_of("next")
    versions.register_shipped_and_commit(db, blobs, upgrade)
    assert states(db) == {FIRST: "retired", "next": "serving"}
    promotion.roll_back_and_commit(db, None)
    versions.register_shipped_and_commit(db, blobs, upgrade)
    assert versions.serving_version(db) == FIRST


def test_an_upgrade_keys_the_patients_in_older_bundles(db, blobs, folder_of):
    folder = folder_of("old")
    manifest = Manifest.load(folder).model_copy(update={"seen": Seen(patients=[fingerprint("MRN4711")])})
    (folder / MANIFEST_FILE).write_text(manifest.model_dump_json())
    versions.enter(db, blobs, folder, "retrained")
    versions.register_shipped_and_commit(db, blobs, folder_of("next"))
    assert fingerprint("MRN4711").encode() not in blobs.read(bundles.key_of("old"))
    with bundles.checkout(blobs, "old") as folder:
        seen = Manifest.load(folder).seen
    assert Learnt(seen, site_secret(db)).named("MRN4711")
    assert not Learnt(seen, b"another site").named("MRN4711")


def test_an_upgrade_brings_a_candidate_to_a_site_with_its_own_model(db, blobs, folder_of, passed):
    passed("own")
    promotion.promote_and_commit(db, "own", None)
    upgrade = folder_of("next")
    for _ in range(2):
        versions.register_shipped_and_commit(db, blobs, upgrade)
    assert states(db) == {FIRST: "retired", "own": "serving", "next": "candidate"}
    with bundles.checkout(blobs, "next") as folder:
        assert bundles.pack(folder) == bundles.pack(upgrade)


def test_a_version_never_changes_its_bundle(db, blobs, folder_of):
    with pytest.raises(Conflict, match="already registered"):
        versions.enter(db, blobs, folder_of(FIRST), "added")


def test_of_two_admins_at_once_one_is_told(db, site, passed, monkeypatch):
    passed("a")

    def meanwhile(*_):
        with site.session() as other:
            other.add(ModelChange(number=2, version=FIRST, action="override", back=1))
            other.commit()
        return []

    monkeypatch.setattr(promotion, "objections_to", meanwhile)
    with pytest.raises(Conflict, match="Someone else"):
        promotion.promote_and_commit(db, "a", None)
    assert versions.serving_version(db) == FIRST


def test_an_override_needs_a_written_reason_and_keeps_it(db, blobs, folder_of, client):
    versions.enter(db, blobs, folder_of("next"), "added")
    db.commit()
    admin = client("admin", "root")
    for body in (None, {"reason": " \n"}):
        refused = admin.post("/admin/models/next/promote", json=body)
        assert refused.status_code == 409
        assert "written reason" in refused.json()["detail"]
    assert admin.post("/admin/models/none/promote", json={"reason": "x"}).status_code == 404
    after = admin.post("/admin/models/next/promote", json={"reason": "Checked elsewhere"}).json()
    last = after["changes"][0]
    assert (last["action"], last["user"], last["reason"]) == ("override", "root", "Checked elsewhere")
    assert after["rollback_to"] == FIRST


def test_an_action_that_was_confirmed_on_an_older_state_is_refused(db, passed, client):
    for version in "ab":
        passed(version)
        promotion.promote_and_commit(db, version, None)
    admin = client("admin")
    seen = {"seen_change": admin.get("/admin/models").json()["changes"][0]["number"]}
    assert [admin.post("/admin/models/rollback", json=seen).status_code for _ in range(2)] == [200, 409]
    assert admin.post("/admin/models/b/promote", json=seen | {"reason": "Mine"}).status_code == 409
    assert versions.serving_version(db) == "a"


@pytest.mark.both_databases
def test_a_deleted_case_leaves_every_comparison(db, blobs, folder_of, make_case, client):
    kept, gone = (make_case("CAP").id for _ in range(2))
    versions.enter(db, blobs, folder_of("a"), "retrained", {"cases": [kept, gone]})
    ill, clear = Said(label="CAP", needs_review=True), Said(label="HC", needs_review=False)
    judged = [
        Judged(case_id=one, patient=gone, truth="CAP", serving=ill, candidate=clear) for one in (kept, gone)
    ]
    store_comparison(db, compare("a", FIRST, judged))
    db.commit()
    admin = client("admin")
    admin.delete(f"/cases/{gone}").raise_for_status()
    shown = admin.get("/admin/models/a")
    assert [case["case_id"] for case in shown.json()["comparison"]["differences"]] == [kept]
    stored = [*db.scalars(select(ModelComparison.report)), *db.scalars(select(ComparedCase.answers))]
    assert gone not in shown.text + str(stored)
    assert count_deleted_cases(db, versions.find(db, "a")) == 1


def test_a_site_with_no_model_yet_says_so(client):
    assert client("admin").post("/admin/models/rollback").status_code == 503


def test_the_commands_add_list_promote_and_roll_back(site_environment, folder_of, tmp_path, capsys):
    def run(*words):
        with pytest.raises(SystemExit) as end:
            main(["models", *map(str, words)])
        out, err = capsys.readouterr()
        return end.value.code, out + err

    folder = folder_of("mine")
    assert run("add", folder)[0] == 0
    assert run("promote", "mine")[0] == 1
    assert run("promote", "mine", "--reason", "A trial") == (0, "mine is serving.\n")
    listed = {model["version"]: model["state"] for model in json.loads(run("list", "--json")[1])}
    assert listed == {FIRST: "retired", "mine": "serving"}
    assert run("rollback") == (0, f"{FIRST} is serving.\n")

    (folder / "weights.safetensors").write_bytes(b"cut short")
    code, text = run("add", folder)
    assert code == 1
    assert "damaged" in text
