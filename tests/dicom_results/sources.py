"""Cases that come from real DICOM files, with the stand-in answer of `make_case`."""

import io

from drapnet.cases import results
from drapnet.files.reader import read
from drapnet.files.scan import Source
from drapnet.store.tables.base import new_id
from drapnet.store.tables.cases import Case
from drapnet.store.tables.uploads import Upload
from tests.stored_cases import finding_of, saved_slices


def encoded(dataset):
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def case_of(site, contents, label="CAP"):
    sources = [
        Source(f"{number}.dcm", lambda one=one: io.BytesIO(one)) for number, one in enumerate(contents)
    ]
    [scan] = read(sources).scans
    with site.session() as db:
        db.add(upload := Upload(status="done"))
        db.flush()
        saved = saved_slices(site, new_id(), scan)
        results.add_case(db, upload, scan, saved, finding_of(scan, label))
        db.commit()
        return db.get_one(Case, saved.case_id)
