import runpy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from drapnet.files.dataset import load_dataset
from drapnet.files.patients import group_patients, same_patient
from drapnet.files.scan import Details
from drapnet.store.migrations import SCRIPTS

NOBODY = ["", " ", "ANON", "Anonymous", "anonymised", "UNKNOWN", "0", "00000000", "N/A", "-", "XXXXXX"]
NOBODY += ["De-identified", "NO_ID", "Anonymous Patient", "Patient ID", "999999999", "none", "匿名"]
SOMEBODY = ["7", "007", "99", "ANON-17", "Anon0001", "X", "P002", "Lung_Dx-A0002", "patient 12", "张三"]


@pytest.mark.parametrize("patient_id", NOBODY + SOMEBODY)
def test_a_placeholder_names_nobody(patient_id):
    details = Details(patient_id=patient_id, patient_name="Doe^John")
    assert (details.patient_key is None) == (patient_id in NOBODY)
    assert same_patient(details, details) == (patient_id in SOMEBODY)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ({"issuer": "NORTH"}, {}, True),
        ({"issuer": "NORTH"}, {"issuer": "SOUTH"}, False),
        ({"birth_date": "19610412"}, {"birth_date": "19700101"}, False),
        ({"sex": "F"}, {"sex": "M"}, False),
        ({"sex": "F", "patient_name": "Roe^Jane"}, {"sex": "O", "patient_name": "Poe^Jane"}, True),
    ],
)
def test_one_id_is_one_patient_unless_a_detail_contradicts_it(one, other, same):
    assert same_patient(Details(patient_id="7", **one), Details(patient_id="7", **other)) == same


def test_a_name_alone_is_too_weak_to_show_scans_together():
    named, born = Details(patient_name="Roe^Jane"), Details(patient_name="Roe^Jane", birth_date="19610412")
    assert named.patient_key == born.patient_key is not None
    assert (same_patient(named, born), same_patient(born, born)) == (False, True)


scans = st.builds(
    Details, patient_id=st.sampled_from(["1", "2", "ANON"]), issuer=st.sampled_from(["", "NORTH", "SOUTH"])
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(scans, min_size=2, max_size=6))
def test_no_split_parts_scans_that_are_shown_together(drawn):
    one, other, *_ = group_patients(drawn)
    if same_patient(drawn[0], drawn[1]):
        assert one == other is not None
    elif len(drawn) == 2:
        assert one is None or one != other


def test_the_migration_gives_old_cases_the_keys_of_new_ones():
    old_key = runpy.run_path(str(next(SCRIPTS.glob("versions/0006*"))))["_patient_key"]
    for text in NOBODY + SOMEBODY:
        for details in (Details(patient_id=text, issuer="NORTH"), Details(patient_name=text)):
            assert old_key(vars(details)) == details.patient_key


@pytest.mark.parametrize(("listed", "patients"), [("ANON 0 4711", [None, None, "4711"]), ("0 1", ["0", "1"])])
def test_a_manifest_may_number_its_patients_from_zero(tmp_path, listed, patients):
    lines = ["file,label,patient"]
    for number, patient in enumerate(listed.split()):
        Image.new("L", (64, 64)).save(tmp_path / f"{number}.png")
        lines.append(f"{number}.png,HC,{patient}")
    (tmp_path / "manifest.csv").write_text("\n".join(lines))
    assert [row.patient for row in load_dataset(tmp_path)] == patients
