"""Fetch the axial chest series of one study, without the images that are here already."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pydicom import Dataset

from drapnet.errors import Refused
from drapnet.files.dicom_file import text_of
from drapnet.jobs import job_queue
from drapnet.pacs import connections
from drapnet.pacs.calling import Away
from drapnet.pacs.fetching import choice, holdings, query, retrieve
from drapnet.pacs.fetching.holdings import SeriesName
from drapnet.pacs.traffic import LISTENING
from drapnet.store.site import Site
from drapnet.store.tables.pacs import Peer
from drapnet.store.tables.pulls import Retrieval
from drapnet.uploads import intake

UIDS_AT_ONCE = 500
"""A list of UIDs must fit in one element of 64 KB."""

# The peer understood the request, and some or all of the images did not arrive.
_TRANSFER_FAILED = (0xA702, 0xB000)


class Incomplete(Away):
    """The peer answers queries, and did not give all of this study."""


@dataclass(frozen=True)
class _Offered:
    """A series as the PACS describes it."""

    name: SeriesName
    answers: list[Dataset]
    """On its middle image, on the series and on the study."""
    image_uids: list[str]
    """In order. Empty if the PACS does not list them all."""
    count: int
    """0 if the PACS does not say."""


@dataclass
class Fetcher:
    site: Site
    peer: Peer
    alive: Callable[[], None]
    """Called often. It raises when the work must stop."""
    expect: Callable[[str, bool], None]
    """Gets a study's UID before images are asked for, and whether they are only a sample."""
    retrieval: Retrieval | None
    """The way that last worked, which is tried first."""

    def chest_series(self, study: Dataset) -> list[SeriesName]:
        """Returns once all their images are stored."""
        return [series.name for series in list(self._offered(study)) if self._fetch_if_wanted(series)]

    def _offered(self, study: Dataset) -> Iterator[_Offered]:
        study_uid = text_of(study, "StudyInstanceUID")
        with query.finding(self.peer, self.site.settings) as finder:
            for series in finder.series(study_uid):
                self.alive()
                if not choice.may_be_axial_chest_ct(series, study):
                    continue
                name = SeriesName(
                    study_uid, text_of(series, "SeriesInstanceUID"), text_of(study, "PatientID")
                )
                images = finder.images(study_uid, name.series_uid)
                images.sort(key=lambda image: _whole_number(image, "InstanceNumber"))
                middle = images[len(images) // 2] if images else Dataset()
                count = _whole_number(series, "NumberOfSeriesRelatedInstances")
                uids = [text_of(image, "SOPInstanceUID") for image in images] if len(images) >= count else []
                if choice.may_be_axial_chest_ct(middle, series, study):
                    yield _Offered(name, [middle, series, study], uids, count)

    def _fetch_if_wanted(self, series: _Offered) -> bool:
        if (
            series.image_uids
            and not choice.tells_enough(series.answers[0])
            and not self._sample_suits(series)
        ):
            return False
        if series.image_uids or not self._seems_whole(series):
            self._fetch(series, series.image_uids)
        return True

    def _sample_suits(self, series: _Offered) -> bool:
        """Judge a series by the header of its middle image."""
        with self.site.session() as db:
            if holdings.was_discarded(db, series.name):
                return False
        if not self._held(series):
            self._fetch(series, [series.image_uids[len(series.image_uids) // 2]])
        with self.site.session() as db:
            if choice.may_be_axial_chest_ct(holdings.a_header(db, series.name), *series.answers):
                return True
            holdings.discard(db, series.name)
            db.commit()
        return False

    def _seems_whole(self, series: _Offered) -> bool:
        """For a PACS that does not list images."""
        with self.site.session() as db:
            return (
                len(self._held(series)) >= series.count
                if series.count
                else holdings.has_case(db, series.name)
            )

    def _fetch(self, series: _Offered, uids: list[str]) -> None:
        """With no `uids`, the whole series."""
        if uids and self._held(series).issuperset(uids):
            return
        intake.check_disk(self.site)
        self.expect(series.name.study_uid, len(uids) < len(series.image_uids))
        ways, problems, unsupported = self._ways(), [], 0
        for way in ways:
            try:
                status = self._fetch_by(way, series, uids)
            except (Away, retrieve.Unsupported) as problem:
                problems.append(str(problem))
                unsupported += isinstance(problem, retrieve.Unsupported)
                continue
            held = self._held(series)
            if held.issuperset(uids) if uids else held and status == connections.SUCCESS:
                self.retrieval = way
                return
            problems.append(
                f"{self.peer.ae_title} ended {way} with the status {status:04X}, and images are missing."
            )
        if "C-MOVE" not in ways:
            problems.append("C-MOVE needs our DICOM listener, which is off. Start it with --dicom-port.")
        # A listener that has worked for this pull is only restarting.
        if unsupported == len(ways):
            raise (Away if self.retrieval == "C-MOVE" and len(ways) == 1 else Refused)(" ".join(problems))
        raise Incomplete(" ".join(dict.fromkeys(problems)))

    def _ways(self) -> list[Retrieval]:
        with self.site.session() as db:
            if LISTENING not in job_queue.served_queues(db):
                return ["C-GET"]
        # A listener with no certificate would take the images without TLS.
        unprotected = self.peer.tls and self.site.settings.dicom_tls_cert is None
        return ["C-GET", "C-MOVE"] if unprotected or self.retrieval == "C-GET" else ["C-MOVE", "C-GET"]

    def _fetch_by(self, way: Retrieval, series: _Offered, uids: list[str]) -> int:
        ask = retrieve.move if way == "C-MOVE" else retrieve.get
        keys = {"StudyInstanceUID": series.name.study_uid, "SeriesInstanceUID": series.name.series_uid}
        held = self._held(series)
        missing = [uid for uid in uids if uid not in held]
        if len(missing) < len(series.image_uids):
            status = connections.SUCCESS
            for start in range(0, len(missing), UIDS_AT_ONCE):
                some = {"SOPInstanceUID": "\\".join(missing[start : start + UIDS_AT_ONCE])}
                status = ask(self.site, self.peer, query.identifier("IMAGE", keys | some), self.alive)
            # Otherwise this PACS gives only whole series.
            if not missing or status in _TRANSFER_FAILED or self._held(series) != held:
                return status
        return ask(self.site, self.peer, query.identifier("SERIES", keys), self.alive)

    def _held(self, series: _Offered) -> set[str]:
        with self.site.session() as db:
            return holdings.image_uids(db, series.name)


def _whole_number(tags: Dataset, keyword: str) -> int:
    text = text_of(tags, keyword)
    return int(text) if text.isdecimal() else 0
