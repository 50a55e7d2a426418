import hashlib

import cv2
import numpy as np
import pytest
from sqlalchemy import select

from drapnet.labelled.holdout import split_site_and_commit
from drapnet.labelled.label_counts import shortage, supply
from drapnet.labelled.near_duplicates import SAME, sketch
from drapnet.phantom.anatomy import draw
from drapnet.reading_room import rulings
from drapnet.reading_room.ballots import Confirmation
from drapnet.store import migrations
from drapnet.store.backup import rows
from drapnet.store.tables.cases import Case
from drapnet.store.tables.registry import SplitMark


def held_out(db):
    return {case.final.case_id for case in split_site_and_commit(db) if case.side == "holdout"}


@pytest.fixture
def final(db, make_case):
    def make(label, model=None, **case):
        made = make_case(model or label, **{"slices": 1} | case)
        rulings.confirm(db, made, None, Confirmation(label=label, method="pcr"))
        db.commit()
        return made.id

    return make


@pytest.mark.both_databases
def test_a_patient_keeps_their_side_after_their_case_is_deleted(db, final):
    patients = {final("HC", patient_id=str(n)): str(n) for n in range(1, 8)}
    held = held_out(db)
    assert len(held) == 2
    db.execute(Case.__table__.delete())
    db.commit()
    again = {final("CAP", patient_id=patient): case for case, patient in patients.items()}
    assert {again[case] for case in held_out(db)} == held


@pytest.mark.parametrize(("first", "then"), [("NORTH", ""), ("", "NORTH")])
def test_one_id_with_and_without_an_issuer_keeps_one_side(db, final, first, then):
    patients = {final("HC", patient_id=str(n), issuer=first): n for n in range(1, 11)}
    held = {patients[case] for case in held_out(db)}
    db.execute(Case.__table__.delete().where(Case.patient_id > "4"))
    db.commit()
    later = {final("CAP", patient_id=str(n), issuer=then): n for n in range(1, 11)}
    assert {later[case] for case in held_out(db) if case in later} == held
    assert len({case.patient for case in split_site_and_commit(db)}) == 10


def test_placeholders_and_other_issuers_join_no_patients(db, final):
    for patient_id in ("ANON", "ANON", "0", "0"):
        final("HC", patient_id=patient_id, patient_name="Roe^Jane")
    for issuer in ("NORTH", "SOUTH"):
        final("HC", patient_id="7", issuer=issuer)
        split_site_and_commit(db)
    assert len({case.patient for case in split_site_and_commit(db)}) == 6
    assert sum(row.patients for row in supply(db).classes) == 6


def plain_mark(name):
    return hashlib.sha256(name.encode()).hexdigest()[:24]


@pytest.mark.both_databases
def test_an_upgrade_keys_the_marks_and_keeps_every_side(site, db, final):
    dealt = {plain_mark(hashlib.sha256(f"NORTH\\{n}".encode()).hexdigest()): "holdout" for n in range(1, 6)}
    with site.engine.begin() as connection:
        rows.reflect(connection).drop_all(connection)
        migrations.upgrade(connection, "0005")
        connection.execute(SplitMark.__table__.insert(), [{"mark": m, "side": s} for m, s in dealt.items()])
    migrations.migrate(site.engine)
    assert not dealt.keys() & set(db.scalars(select(SplitMark.mark)))
    returned = {final("HC", patient_id=str(n), issuer="NORTH" * (n % 2)) for n in range(1, 6)}
    assert held_out(db) == returned


def test_copies_of_an_image_are_one_patient(db, final):
    pixels = [draw("HC", 1, 64).pixels]
    for n in range(6):
        final("HC", pixels=pixels, patient_id=str(n))
    assert len({(case.side, case.patient) for case in split_site_and_commit(db)}) == 1


def test_a_shrunk_jpeg_of_a_slice_is_known_again_and_another_patient_is_not():
    pixels = draw("CAP", 1, 256).pixels
    grey = ((pixels.clip(-1350, 150) + 1350) / 1500 * 255).astype(np.uint8)
    jpeg = cv2.imencode(".jpg", cv2.resize(grey, (160, 160)), [cv2.IMWRITE_JPEG_QUALITY, 60])[1]
    copy = sketch(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE).astype(np.int16), False)
    assert copy @ sketch(pixels, True) > SAME > copy @ sketch(draw("CAP", 2, 256).pixels, True)


def test_only_final_real_cases_count_and_unpicked_ones_teach_nothing(db, final, make_case):
    make_case("CAP")
    final("HC", synthetic=True)
    final("SPT", model="HC", slices=3)
    final("CAP", patient_id="1")
    final("CAP", patient_id="1")
    counted = supply(db)
    assert {row.label: (row.cases, row.patients) for row in counted.classes if row.cases} == {
        "CAP": (2, 1),
        "SPT": (1, 0),
    }
    assert (counted.new, counted.unpicked, counted.unnamed) == (3, 1, 1)


@pytest.mark.parametrize(
    ("patients", "wanted"),
    [
        ({}, "10 more HC and 10 more COVID-19"),
        ({"HC": 40, "SPT": 3}, "Label 7 more SPT,"),
        ({"CAP": 12, "other": 30}, "Label 10 more HC,"),
    ],
)
def test_a_shortage_says_how_many_more_of_which_class(patients, wanted):
    assert wanted in shortage(patients)
