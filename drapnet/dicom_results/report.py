"""The Structured Report, a TID 1500 Measurement Report.

Its first group holds the answer. A group for each lesion and for each segment follows.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from highdicom import sr
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from drapnet.dicom_results import concepts, header, measurements
from drapnet.dicom_results.subject import Subject, uid_for
from drapnet.files.scan import MANUFACTURER

SERIES_NUMBER = 9902
_CONTAINS = sr.RelationshipTypeValues.CONTAINS


def report(subject: Subject, heatmaps: Sequence[Dataset], outlines: Dataset | None) -> Dataset:
    """Its content refers to the key slices, and its evidence lists every image that was read."""
    model = header.own_text(subject.answer.model)
    device = sr.DeviceObserverIdentifyingAttributes(
        uid=uid_for("device"), name=MANUFACTURER, manufacturer_name=MANUFACTURER, model_name=model
    )
    if subject.withdrawn:
        groups = [_withdrawal(subject)]
    else:
        groups = [_answer(subject, heatmaps), *_lesions(subject), *_segments(subject, outlines)]
    content = sr.MeasurementReport(
        observation_context=sr.ObservationContext(
            observer_device_context=sr.ObserverContext(codes.DCM.Device, device)
        ),
        procedure_reported=codes.LN.CTUnspecifiedBodyRegion,
        imaging_measurements=groups,
    )
    study = subject.study_uid
    earlier = [
        _stub(study, uid_for(result_id, "reports"), uid.ComprehensiveSRStorage, uid_for(result_id, "report"))
        for result_id in subject.replaces
    ]
    document = sr.ComprehensiveSR(
        evidence=_evidence(subject, [*heatmaps, outlines] if outlines else heatmaps),
        content=content[0],
        series_number=SERIES_NUMBER,
        sop_instance_uid=uid_for(subject.result_id, "report"),
        instance_number=1,
        is_complete=True,
        previous_versions=earlier or None,
        coding_schemes=[concepts.identification()],
        **header.own_attributes(subject, "reports", "report"),
    )
    header.complete(document, subject)
    return document


def _answer(subject: Subject, heatmaps: Sequence[Dataset]) -> Any:
    answer, extent = subject.answer, subject.answer.extent
    label = concepts.LABEL_CODES[answer.label]
    finding = concepts.FINDING_CODES[answer.finding] if answer.finding else label
    group = sr.MeasurementsAndQualitativeEvaluations(**_about(subject, "case", finding, measurements.site()))
    differential = [concepts.LABEL_CODES[cause] for cause in answer.differential or []]
    group[0].ContentSequence.extend(
        chain(
            _texts(concepts.HEADLINE, [answer.headline]),
            *(measurements.of_lungs(extent) if extent else []),
            _texts(codes.DCM.Impression, [answer.impression]),
            _codes(codes.DCM.DifferentialDiagnosisImpression, differential),
            _codes(concepts.NEEDS_REVIEW, [codes.SCT.Yes if answer.needs_review else codes.SCT.No]),
            _texts(concepts.REVIEW_REASON, [one.reason for one in answer.review_reasons]),
            _texts(codes.DCM.Summary, [answer.summary]),
            *(measurements.of_each_lung(extent) if extent else []),
            _codes(concepts.LIKELIEST_LABEL, [label]),
            *measurements.probabilities(answer.probabilities),
            _texts(
                codes.DCM.Comment, [concepts.MACHINE_OUTPUT, concepts.CORRECTION * bool(subject.replaces)]
            ),
            _source_images(subject, [key.index for key in subject.key_slices]),
            map(_heatmap, heatmaps),
        )
    )
    return group


def _withdrawal(subject: Subject) -> Any:
    about = _about(subject, "case", concepts.WITHDRAWN, measurements.site())
    group = sr.MeasurementsAndQualitativeEvaluations(**about)
    group[0].ContentSequence.extend(
        chain(
            _texts(concepts.HEADLINE, [concepts.WITHDRAWAL]),
            _codes(concepts.NEEDS_REVIEW, [codes.SCT.Yes]),
            _texts(codes.DCM.Comment, [concepts.MACHINE_OUTPUT]),
        )
    )
    return group


def _lesions(subject: Subject) -> Iterator[Any]:
    for number, lesion in enumerate(subject.answer.lesions or [], 1):
        where = measurements.site(lesion.side, lesion.zone)
        if measured := measurements.of_lesion(lesion):
            yield sr.MeasurementsAndQualitativeEvaluations(
                measurements=measured,
                source_images=_source_images(subject, [lesion.slice]),
                **_about(subject, f"lesion {number}", codes.DCM.AbnormalOpacity, where),
            )


def _segments(subject: Subject, outlines: Dataset | None) -> Iterator[Any]:
    extent = subject.answer.extent
    if outlines is None or extent is None:
        return
    kinds = [(codes.SCT.Lung, extent.lung_ml), (codes.DCM.AbnormalOpacity, extent.opacity_ml)]
    for segment, (kind, millilitres) in zip(outlines.SegmentSequence, kinds, strict=False):
        yield sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
            referenced_segment=sr.ReferencedSegment(
                outlines.SOPClassUID,
                outlines.SOPInstanceUID,
                segment.SegmentNumber,
                source_series=sr.SourceSeriesForSegmentation(subject.details.series_uid),
            ),
            measurements=measurements.volume(millilitres) or None,
            **_about(subject, segment.SegmentLabel, kind, measurements.site()),
        )


def _about(subject: Subject, name: str, finding: Code, where: sr.FindingSite) -> dict[str, Any]:
    """The arguments that every group takes. Only the case is the same thing from one result to the next."""
    case_id, model = subject.answer.id, header.own_text(subject.answer.model)
    if name == "case":
        tracking = sr.TrackingIdentifier(uid_for(case_id, name), f"{MANUFACTURER} case {case_id}")
    else:
        tracking = sr.TrackingIdentifier(uid_for(subject.result_id, name), name)
    return {
        "tracking_identifier": tracking,
        "finding_type": finding,
        "finding_sites": [where],
        "algorithm_id": sr.AlgorithmIdentification(
            MANUFACTURER, model, family=codes.DCM.ArtificialIntelligence
        ),
    }


def _texts(name: Code, texts: Iterable[str | None]) -> list[sr.TextContentItem]:
    return [sr.TextContentItem(name, header.own_text(text), _CONTAINS) for text in texts if text]


def _codes(name: Code, values: Iterable[Code]) -> list[sr.CodeContentItem]:
    return [sr.CodeContentItem(name, value, _CONTAINS) for value in values]


def _source_images(subject: Subject, indices: Iterable[int]) -> list[sr.SourceImageForMeasurementGroup]:
    return [
        sr.SourceImageForMeasurementGroup(one.sop_class_uid, one.sop_uid, one.frame_numbers)
        for one in filter(subject.can_refer_to, (subject.sources[index] for index in indices))
    ]


def _heatmap(capture: Dataset) -> sr.ImageContentItem:
    name = codes.DCM.GradientWeightedClassActivation
    return sr.ImageContentItem(name, capture.SOPClassUID, capture.SOPInstanceUID, relationship_type=_CONTAINS)


def _evidence(subject: Subject, ours: Sequence[Dataset]) -> list[Dataset]:
    study, series = subject.study_uid, subject.details.series_uid
    evidence = [_stub(study, one.SeriesInstanceUID, one.SOPClassUID, one.SOPInstanceUID) for one in ours]
    # highdicom copies the patient from the first, and would refuse details that the source misspells.
    for keyword in ("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber"):
        setattr(evidence[0], keyword, None)
    evidence[0].StudyID = evidence[0].StudyDate = evidence[0].StudyTime = None
    sources = filter(subject.can_refer_to, subject.sources)
    return evidence + [_stub(study, series, one.sop_class_uid, one.sop_uid) for one in sources]


def _stub(study_uid: str, series_uid: str, sop_class_uid: str, sop_uid: str) -> Dataset:
    """As much of an object as a reference to it needs."""
    stub = Dataset()
    stub.StudyInstanceUID, stub.SeriesInstanceUID = study_uid, series_uid
    stub.SOPClassUID, stub.SOPInstanceUID = sop_class_uid, sop_uid
    return stub
