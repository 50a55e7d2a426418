"""Findings in the shape that senders get."""

from drapnet.diagnosis.finding import CaseFinding
from drapnet.schema import CaseAnswer, SliceAnswer
from drapnet.wording import worded

NOTHING_DIAGNOSED = "No file could be diagnosed. `skipped` gives the reason for each."


def case_answer(
    finding: CaseFinding, case_id: str, study_uid: str | None = None, series_uid: str | None = None
) -> CaseAnswer:
    """The slices' URLs are left null, for whoever keeps the pictures to fill in."""
    answer = CaseAnswer(
        id=case_id,
        study_uid=study_uid,
        series_uid=series_uid,
        model=finding.model,
        finding=finding.finding,
        differential=finding.differential,
        extent=finding.extent,
        lesions=finding.lesions,
        label=finding.label,
        probabilities=finding.probabilities,
        majority_vote=finding.majority_vote,
        members=finding.members,
        needs_review=finding.needs_review,
        review_reasons=finding.review_reasons,
        slices=[
            SliceAnswer(
                file=one.file,
                frame=one.frame,
                sop_uid=one.sop_uid,
                key=index in finding.keys,
                label=one.lung.label if one.lung else None,
                probabilities=one.lung.probabilities if one.lung else {},
                opacity_percent=one.lung.opacity_percent if one.lung else None,
            )
            for index, one in enumerate(finding.slices)
        ],
    )
    return worded(answer)
