import pytest

from drapnet.files.dataset import DatasetError, load_dataset
from tests.files.forms import dicom, grey, picture

CLEAN = "file,label,patient\na/1.png,COVID-19,Zoë\na/2.png,HC,007\n"

SAVED = {
    "byte order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "a sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "a title and empty rows": "Our cases,,\n,,\n" + CLEAN + "\n,,\n",
    "spaces and quotes": 'File , "Label", Patient ID\n "a/1.png", covid 19\xa0, Zoë\na/2.png ,Normal,007',
    "Windows paths": CLEAN.replace("/", "\\"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "two exports in one": CLEAN + CLEAN,
}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def manifest(folder, text, encoding="utf-8"):
    png = picture(grey())
    return write(folder, {"a/1.png": png, "a/2.png": png, "list.csv": text.encode(encoding)}) / "list.csv"


@pytest.mark.parametrize("form", SAVED)
def test_a_manifest_reads_the_same_however_it_was_saved(form, tmp_path):
    rows = load_dataset(manifest(tmp_path, SAVED[form]))
    assert [(row.file, row.label, row.patient) for row in rows] == [
        (tmp_path / "a/1.png", "COVID-19", "Zoë"),
        (tmp_path / "a/2.png", "HC", "007"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("HC", "flu"), "line 3: 'flu' is not a label"),
        (CLEAN + ",HC,9\n", "line 4 names no file"),
        (CLEAN + "a/1.png,CAP,Zoë\n", "line 4 and line 2 disagree"),
        (CLEAN.replace("Zoë", "Doe, Zoë"), "line 2 has more cells"),
        (CLEAN.replace("label", "kind"), "no header row with the columns file and label"),
        (CLEAN.replace("patient", "Label"), "two columns are label"),
        (CLEAN.replace("a/", "b/"), "No file that"),
        ("file,label\n", "holds no labelled file"),
    ],
)
def test_a_faulty_manifest_stops_with_the_cause(text, message, tmp_path):
    with pytest.raises(DatasetError, match=message):
        load_dataset(manifest(tmp_path, text))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_stops_with_the_remedy(encoding, tmp_path):
    with pytest.raises(DatasetError, match="CSV UTF-8"):
        load_dataset(manifest(tmp_path, CLEAN, encoding))


def test_a_split_is_chosen_by_name(tmp_path):
    path = manifest(tmp_path, "file,label,split\na/1.png,CAP,Train\na/2.png,HC,test\n")
    assert [row.label for row in load_dataset(path, "train")] == ["CAP"]
    with pytest.raises(DatasetError, match="It has test, train"):
        load_dataset(path, "outside")


def test_a_missing_file_stays_to_be_counted(tmp_path):
    assert len(load_dataset(manifest(tmp_path, CLEAN + "a/3.png,HC,\n"), need_patients=True)) == 3


def test_unknown_patients_stop_a_split_unless_each_file_is_one(tmp_path):
    write(tmp_path, {"CAP/1.png": picture(grey()), "HC/1.png": picture(grey(1)), "HC/.DS_Store": b"x"})
    assert [row.patient for row in load_dataset(tmp_path)] == [None, None]
    with pytest.raises(DatasetError, match="--one-patient-per-file"):
        load_dataset(tmp_path, need_patients=True)
    rows = load_dataset(tmp_path, need_patients=True, one_patient_per_file=True)
    assert [row.patient for row in rows] == ["CAP/1.png", "HC/1.png"]


def test_patients_come_from_folders(tmp_path):
    png = picture(grey())
    write(tmp_path, {"train/covid/p1/1.png": png, "train/covid/p1/deep/2.png": png, "test/HC/p2/1.png": png})
    assert [(row.split, row.label, row.patient) for row in load_dataset(tmp_path, need_patients=True)] == [
        ("test", "HC", "p2"),
        ("train", "COVID-19", "p1"),
        ("train", "COVID-19", "p1"),
    ]


def test_patients_come_from_dicom_headers_as_pseudonyms(tmp_path):
    files = {"CAP/x/1": dicom(PatientID="P1"), "CAP/y/1": dicom(1, PatientID="P1"), "HC/1": dicom(seed=1)}
    first, second, third = (row.patient for row in load_dataset(write(tmp_path, files), need_patients=True))
    assert first == second != third
    assert "P1" not in first


@pytest.mark.parametrize("name", ["ANONYMOUS", "SITE-1"])
def test_folders_stand_where_an_anonymiser_gave_everyone_one_id(name, tmp_path):
    write(tmp_path, {"CAP/p1/1": dicom(PatientID=name), "HC/p2/1": dicom(1, PatientID=name)})
    assert [row.patient for row in load_dataset(tmp_path)] == ["p1", "p2"]


def test_a_folder_that_is_no_class_is_not_silently_left_out(tmp_path):
    write(tmp_path, {"HC/1.png": picture(grey()), "effusion/1.png": picture(grey())})
    with pytest.raises(DatasetError, match="effusion is not a class"):
        load_dataset(tmp_path)


def with_splits(tmp_path, *splits):
    (tmp_path / "0.png").touch()
    rows = "".join(f"{number}.png,HC,p,{split}\n" for number, split in enumerate(splits))
    (tmp_path / "m.csv").write_text(f"file,label,patient,split\n{rows}", encoding="utf-8")
    return tmp_path / "m.csv"


@pytest.mark.parametrize("typed", ["test.", "ｔｅｓｔ", "'Test'", "te\u200bst"])
def test_a_split_is_known_whatever_its_punctuation_and_width(typed, tmp_path):
    assert len(load_dataset(with_splits(tmp_path, "test", typed, "train"), "test")) == 2


@pytest.mark.parametrize("typed", ["tset", "tes", "testing", "test set", "trian"])
def test_a_mistyped_split_stops_with_its_line(typed, tmp_path):
    with pytest.raises(DatasetError, match=f"line 3: the split '{typed}'"):
        load_dataset(with_splits(tmp_path, "test", typed, "train"), "test")


def test_rows_in_no_usual_split_are_counted_when_they_are_left_out(tmp_path, caplog):
    assert len(load_dataset(with_splits(tmp_path, "test", "test2", "", "train"), "test")) == 1
    assert [message.split(" is ")[1] for message in caplog.messages] == ["'test2': 1.", "empty: 1."]
