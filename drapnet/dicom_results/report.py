"""The Structured Report: a TID 1500 Measurement Report with one TID 1501 group."""

from collections.abc import Sequence

from highdicom import sr
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes

from drapnet.dicom_results import concepts, header
from drapnet.dicom_results.subject import Subject, uid_for
from drapnet.files.scan import MANUFACTURER
from drapnet.labels import LABELS, NOTICE, Label

SERIES_NUMBER = 9902
_CONTAINS = sr.RelationshipTypeValues.CONTAINS


def report(subject: Subject, heatmaps: Sequence[Dataset]) -> Dataset:
    """Its content refers to the key slices, and its evidence lists every image that was read."""
    device = sr.DeviceObserverIdentifyingAttributes(
        uid=uid_for("device"), name=MANUFACTURER, manufacturer_name=MANUFACTURER, model_name=subject.model
    )
    content = sr.MeasurementReport(
        observation_context=sr.ObservationContext(
            observer_device_context=sr.ObserverContext(codes.DCM.Device, device)
        ),
        procedure_reported=codes.LN.CTUnspecifiedBodyRegion,
        imaging_measurements=[_group(subject, heatmaps)],
    )
    study, series = subject.study_uid, subject.details.series_uid
    # highdicom copies the patient from the first, and would refuse details that the source misspells.
    evidence = [_stub(study, one.SeriesInstanceUID, one.SOPClassUID, one.SOPInstanceUID) for one in heatmaps]
    for keyword in ("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber"):
        setattr(evidence[0], keyword, None)
    evidence[0].StudyID = evidence[0].StudyDate = evidence[0].StudyTime = None
    sources = filter(subject.can_refer_to, subject.sources)
    evidence += [_stub(study, series, one.sop_class_uid, one.sop_uid) for one in sources]
    earlier = [
        _stub(study, uid_for(result_id, "reports"), uid.ComprehensiveSRStorage, uid_for(result_id, "report"))
        for result_id in subject.replaces
    ]
    document = sr.ComprehensiveSR(
        evidence=evidence,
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


def _group(subject: Subject, heatmaps: Sequence[Dataset]) -> sr.MeasurementsAndQualitativeEvaluations:
    keys = dict.fromkeys(key.source for key in subject.key_slices if subject.can_refer_to(key.source))
    flag = codes.SCT.Yes if subject.needs_review else codes.SCT.No
    group = sr.MeasurementsAndQualitativeEvaluations(
        tracking_identifier=sr.TrackingIdentifier(
            uid=uid_for(subject.case_id, "case"), identifier=f"{MANUFACTURER} case {subject.case_id}"
        ),
        finding_type=concepts.LABEL_CODES[subject.label],
        finding_sites=[sr.FindingSite(codes.SCT.Lung)],
        algorithm_id=sr.AlgorithmIdentification(
            MANUFACTURER, subject.model, family=codes.DCM.ArtificialIntelligence
        ),
        measurements=[_probability(label, subject.probabilities[label]) for label in LABELS],
        qualitative_evaluations=[sr.QualitativeEvaluation(concepts.NEEDS_REVIEW, flag)],
        source_images=[
            sr.SourceImageForMeasurementGroup(key.sop_class_uid, key.sop_uid, key.frame_numbers)
            for key in keys
        ],
    )
    items = group[0].ContentSequence
    items.extend(
        sr.TextContentItem(concepts.REVIEW_REASON, text, _CONTAINS) for text in subject.review_reasons
    )
    items.append(sr.TextContentItem(codes.DCM.Comment, f"Machine output. {NOTICE}", _CONTAINS))
    items.extend(
        sr.ImageContentItem(
            codes.DCM.GradientWeightedClassActivation,
            heatmap.SOPClassUID,
            heatmap.SOPInstanceUID,
            relationship_type=_CONTAINS,
        )
        for heatmap in heatmaps
    )
    return group


def _probability(label: Label, value: float) -> sr.Measurement:
    measurement = sr.Measurement(codes.DCM.Probability, round(value, 6), codes.UCUM.NoUnits)
    modifier = sr.RelationshipTypeValues.HAS_CONCEPT_MOD
    measurement[0].ContentSequence = sr.ContentSequence(
        [sr.CodeContentItem(concepts.OF_LABEL, concepts.LABEL_CODES[label], modifier)]
    )
    return measurement


def _stub(study_uid: str, series_uid: str, sop_class_uid: str, sop_uid: str) -> Dataset:
    """As much of an object as a reference to it needs."""
    stub = Dataset()
    stub.StudyInstanceUID, stub.SeriesInstanceUID = study_uid, series_uid
    stub.SOPClassUID, stub.SOPInstanceUID = sop_class_uid, sop_uid
    return stub
