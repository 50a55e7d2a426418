import pytest
from sqlalchemy import func, select

from app.cli.main import main
from drapnet.labelled.final_labels import final_labels
from drapnet.labelled.holdout import split_site_and_commit
from drapnet.phantom.files import png_bytes, write_scan
from drapnet.store.tables.cases import Case


@pytest.fixture
def run(site_environment, capsys):
    def run(*words):
        with pytest.raises(SystemExit) as end:
            main(["import", *map(str, words)])
        return end.value.code, "".join(capsys.readouterr())

    return run


def picture(path, seed, label="HC"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(png_bytes(label, seed, 256, synthetic=False))
    return path


def test_a_spreadsheet_is_imported_once_and_can_be_corrected(run, db, tmp_path):
    for seed in range(3):
        picture(tmp_path / f"{seed}.png", seed)
    (tmp_path / "notes.png").write_text("no picture")
    sheet = tmp_path / "cases.csv"
    text = (
        "File;Label;Patient\r\n0.png;HC;a\r\n1.png;HC;a\r\n2.png;CAP;b\r\nnotes.png;HC;c\r\ngone.png;HC;d\r\n"
    )
    sheet.write_text(text, encoding="utf-8-sig", newline="")

    code, said = run(sheet)
    assert code == 0
    for part in ("Cases imported: 3 (1 CAP, 2 HC)", "Skipped notes.png", "Skipped gone.png", "9 more HC"):
        assert part in said
    assert len({final.patient for final in final_labels(db)}) == 2

    sheet.write_text(text.replace("CAP", "SPT"), encoding="utf-8-sig", newline="")
    assert "here already: 2" in run(sheet)[1]
    assert sorted((final.label, len(final.slices)) for final in final_labels(db)) == [
        ("HC", 1),
        ("HC", 1),
        ("SPT", 1),
    ]
    assert db.scalar(select(func.count(Case.id))) == 3


def test_unknown_patients_stop_it_unless_each_file_is_one(run, db, tmp_path):
    original = picture(tmp_path / "data" / "HC" / "a.png", 0)
    picture(tmp_path / "data" / "HC" / "b.png", 1)
    original.with_name("copy.png").write_bytes(original.read_bytes())
    code, said = run(tmp_path / "data")
    assert code == 1
    assert "--one-patient-per-file" in said
    assert not list(final_labels(db))
    assert run(tmp_path / "data", "--one-patient-per-file")[0] == 0
    assert len({case.patient for case in split_site_and_commit(db)}) == 2


def test_a_series_is_one_case_of_the_patient_in_its_headers(run, db, tmp_path):
    write_scan(tmp_path / "data" / "HC" / "folder", size=256, slices=6, synthetic=False, PatientID="77")
    assert run(tmp_path / "data")[0] == 0
    case = db.scalars(select(Case)).one()
    assert (case.patient_id, case.slice_count) == ("77", 6)
