"""Studies to fetch, and a PACS that can be told to misbehave."""

from contextlib import contextmanager
from types import SimpleNamespace

from pydicom import Dataset, uid
from pynetdicom import AE, evt

from drapnet.pacs.fetching.query import FIND
from drapnet.pacs.fetching.retrieve import GET
from tests.pacs.network import scan
from tests.servers import HOST, free_port

_UIDS = {"STUDY": "StudyInstanceUID", "SERIES": "SeriesInstanceUID", "IMAGE": "SOPInstanceUID"}


def chest(seed, accession, slices=3, **tags):
    return scan(seed=seed, slices=slices, size=128, AccessionNumber=accession, **tags)


def other_series(seed, accession):
    """What else the study of `chest(seed, accession)` holds."""
    kinds = (
        {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]},
        {"ImageOrientationPatient": [1, 0, 0, 0, 0, -1]},
        {"SeriesDescription": "Head 5 mm", "BodyPartExamined": "HEAD"},
        {"Modality": "PT"},
    )
    found = []
    for number, tags in enumerate(kinds, 2):
        for one in chest(
            seed, accession, 2, SeriesInstanceUID=uid.generate_uid(), SeriesNumber=number, **tags
        ):
            one.SOPInstanceUID = uid.generate_uid()
            found.append(one)
    return found


@contextmanager
def scripted_pacs(datasets, levels=("STUDY", "SERIES", "IMAGE"), get=True):
    """It lists the SOP UIDs that it `.sent`, and breaks off once that list has the length `.breaks_at`."""
    pacs = SimpleNamespace(port=free_port(), sent=[], queries=[], breaks_at=None)

    def matching(query):
        keys = ("AccessionNumber", "PatientID", *_UIDS.values())
        asked = {
            key: query[key].value if query[key].VM > 1 else [query[key].value]
            for key in keys
            if query.get(key)
        }
        return [one for one in datasets if all(one.get(key) in values for key, values in asked.items())]

    def find(event):
        query = event.identifier
        pacs.queries.append(query)
        if query.QueryRetrieveLevel not in levels:
            yield 0xC000, None
            return
        for one in {one[_UIDS[query.QueryRetrieveLevel]].value: one for one in matching(query)}.values():
            answer = Dataset()
            answer.update({element.tag: one[element.tag] for element in query if element.tag in one})
            yield 0xFF00, answer

    def send(event):
        found = matching(event.identifier)
        yield len(found)
        for one in found:
            if len(pacs.sent) == pacs.breaks_at:
                event.assoc.abort()
                return
            pacs.sent.append(one.SOPInstanceUID)
            yield 0xFF00, one

    theirs = AE("PACS")
    for service in (FIND, GET)[: 1 + get]:
        theirs.add_supported_context(service)
    theirs.add_supported_context(
        uid.CTImageStorage, uid.ExplicitVRLittleEndian, scu_role=False, scp_role=True
    )
    handlers = [(evt.EVT_C_FIND, find), (evt.EVT_C_GET, send)]
    server = theirs.start_server((HOST, pacs.port), block=False, evt_handlers=handlers)
    try:
        yield pacs
    finally:
        server.shutdown()
