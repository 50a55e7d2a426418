"""The migration gives older cases what a new case gets when it is stored."""

from datetime import UTC, datetime

import pytest
from sqlalchemy import MetaData

from drapnet.cases.ranking import rank_columns
from drapnet.store import migrations
from drapnet.store.site import Site
from drapnet.store.tables import search
from drapnet.store.tables.cases import Case

ARRIVED = datetime(2026, 3, 4, 12)
OLDER = {
    "named": ("api", "dicom", "SPT", False, {"patient_name": "Sørensen^Иван", "study_date": "20260131"}),
    "picture": ("api", "picture", "HC", True, {}),
    "imported": ("import", "picture", "HC", False, {}),
}


def store_older_cases(connection):
    schema = MetaData()
    schema.reflect(connection)

    def insert(name, **values):
        table = schema.tables[name]
        blank = {
            column.name: {datetime: ARRIVED, dict: {}}.get(column.type.python_type)
            or column.type.python_type()
            for column in table.c
            if not column.nullable and column.name not in values
        }
        connection.execute(table.insert(), blank | values)

    for key, (origin, kind, label, needs_review, header) in OLDER.items():
        insert("uploads", id=key, origin=origin, reference=f"Ward {len(key)}", skipped=[])
        answer = {"label": label, "needs_review": needs_review, "scan": {"kind": kind}}
        insert("cases", id=key, upload_id=key, **answer, **header)
        insert("slices", id=key, case_id=key, file=f"{key}.png")


@pytest.mark.both_databases
def test_older_cases_are_ranked_and_found_like_new_ones(settings):
    settings.sqlite_path.unlink(missing_ok=True)
    site = Site(settings)
    with site.engine.begin() as connection:
        migrations.upgrade(connection, "0004")
        store_older_cases(connection)
    migrations.migrate(site.engine)

    with site.session() as db:
        cases = [db.get(Case, key) for key in OLDER]
    site.close()

    assert [case.file_name for case in cases] == [None, "picture.png", None]
    assert {"sorensen", "иван", "ivan", "ward"} <= set(cases[0].search_text.split())
    for case in cases:
        assert case.search_text == search.search_text(vars(case))
        assert case.day == search.day(case.study_date, ARRIVED.replace(tzinfo=UTC))
        assert vars(case).items() >= rank_columns(None, case.label, case.needs_review, None, None).items()
