import json
import shutil

import pytest

from app.cli.main import main
from drapnet.errors import Conflict
from drapnet.model.manifest import MANIFEST_FILE, SHIPPED, Manifest
from drapnet.registry import bundles, catalogue, promotion, versions
from drapnet.registry.comparison import Judged, Said, compare
from drapnet.store.tables.registry import ModelChange, ModelComparison

FIRST = Manifest.load().version


@pytest.fixture
def folder_of(tmp_path, db, blobs):
    versions.register_shipped(db, blobs)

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
        report = compare(version, versions.serving_version(db), judged).model_dump(mode="json")
        db.add(ModelComparison(candidate=version, report=report))
        db.commit()

    return enter


def states(db):
    return {model.version: model.state for model in catalogue.summaries(db)}


@pytest.mark.both_databases
def test_rollbacks_undo_promotions_one_by_one(db, passed):
    for version in "ab":
        passed(version)
        promotion.promote(db, version, None)
    assert states(db) == {FIRST: "retired", "a": "retired", "b": "serving"}
    assert [promotion.roll_back(db, None) for _ in range(2)] == ["a", FIRST]
    with pytest.raises(Conflict, match="no earlier model"):
        promotion.roll_back(db, None)


def test_a_comparison_with_a_former_serving_model_no_longer_counts(db, passed):
    passed("a")
    passed("b")
    promotion.promote(db, "a", None)
    with pytest.raises(Conflict, match="not been compared"):
        promotion.promote(db, "b", None)


def test_an_upgrade_brings_a_candidate_and_leaves_the_serving_model(db, blobs, folder_of):
    upgrade = folder_of("next")
    for _ in range(2):
        versions.register_shipped(db, blobs, upgrade)
    assert states(db) == {FIRST: "serving", "next": "candidate"}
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
        promotion.promote(db, "a", None)
    assert versions.serving_version(db) == FIRST


def test_an_override_needs_a_written_reason_and_keeps_it(db, blobs, folder_of, client):
    versions.register_shipped(db, blobs, folder_of("next"))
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
