"""Put a scan's slices together into one answer."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch

from drapnet.diagnosis import evidence
from drapnet.diagnosis.coverage import Coverage
from drapnet.diagnosis.evidence import FOCUS_MM, RUN_MM, Floats
from drapnet.diagnosis.finding import CaseFinding, LungFinding, SliceFinding, by_label
from drapnet.diagnosis.review import review_reasons
from drapnet.labels import DISEASES, HEALTHY, LABELS, Label
from drapnet.model.ensemble import Prediction, majority_vote
from drapnet.model.manifest import Manifest
from drapnet.model.uncertainty import review_codes
from drapnet.schema import Extent, MemberVote, SkippedFile

LIKELY_LESION = 0.85
"""Over FOCUS_MM. The top of the diaphragm looks like a doubtful lesion even in a healthy scan."""
PLAIN_LESION = 0.97
"""A slice this surely ill is a focus, however thin it is."""
KEY_SHARE = 0.6
"""A further key slice must be at least this much as affected as the first."""


def conclude(
    slices: list[SliceFinding], cover: Coverage, manifest: Manifest, skipped: list[SkippedFile]
) -> CaseFinding:
    """`cover.lung` names the slices whose `lung` is set."""
    lungs = [one.lung for one in slices if one.lung]
    body = np.flatnonzero(~cover.tips)
    case = _as_one([lungs[index] for index in body], cover.widths[body], manifest)
    label = LABELS[case.labels[0]]
    codes: list[str] = [*review_codes(case, 0, manifest.thresholds)]

    ill = np.array([1 - lung.probabilities[HEALTHY] for lung in lungs])
    focus = len(lungs) > 1 and label == HEALTHY and _has_focus(ill, cover)
    upright = np.mean([lung.upright for lung in lungs]) > 0.5
    holds = {
        "small_focus": focus,
        "missing_slices": cover.missing,
        "partial_lungs": cover.partial,
        "repeated_slices": cover.repeated,
        "unsure_orientation": not upright,
    }
    codes += [code for code, held in holds.items() if held]
    return CaseFinding(
        model=manifest.version,
        label=label,
        probabilities=by_label(case.probabilities[0]),
        majority_vote=LABELS[case.majority[0]],
        members=[
            MemberVote(member=name, label=LABELS[vote.argmax()], probabilities=by_label(vote))
            for name, vote in zip(_member_names(manifest), case.members[0], strict=True)
        ],
        review_reasons=review_reasons(codes),
        slices=slices,
        keys=[int(cover.lung[key]) for key in _keys(lungs, ill, cover, label, focus)],
        skipped=skipped,
        finding="abnormal" if label != HEALTHY else "unsure" if codes else "clear",
        differential=[] if label == "HC" else [label],
        extent=Extent(percent=0),
        lesions=[],
    )


def _as_one(lungs: Sequence[LungFinding], widths: Floats, manifest: Manifest) -> Prediction:
    """The case in the form of one slice's prediction, so that the same thresholds can judge it."""
    slices = np.array([list(lung.probabilities.values()) for lung in lungs])
    members = np.stack([lung.members for lung in lungs])
    other = np.array([lung.other for lung in lungs])
    if len(lungs) == 1:
        probabilities, votes = slices, members
        majority = np.array([LABELS.index(lungs[0].majority_vote)])
    else:
        probabilities = evidence.case_probabilities(slices, widths)[None]
        votes = np.array([[evidence.case_probabilities(one, widths) for one in members.swapaxes(0, 1)]])
        majority = majority_vote(torch.from_numpy(votes)).numpy()
        # A tumour is not explained away by a pneumonia beside it, so it is also weighed on its own.
        ill = 1 - slices[:, -1]
        among_ill = evidence.say(ill, widths) @ (other / ill.clip(1e-6)) * (1 - probabilities[0, -1])
        other = np.array([max(among_ill, evidence.illness(other, widths))])
    novelty = evidence.runs(np.array([lung.novelty for lung in lungs]), widths, RUN_MM).max(keepdims=True)
    return Prediction(
        probabilities=probabilities,
        members=votes,
        labels=majority if manifest.decision == "majority" else probabilities.argmax(1),
        majority=majority,
        heat=np.zeros((1, len(DISEASES), 0, 0), np.uint8),
        other=other,
        novelty=novelty,
    )


def _has_focus(ill: Floats, cover: Coverage) -> bool:
    """The tips of the lungs are noisy, so there only a plain lesion counts."""
    body = np.where(cover.tips, 0, ill)
    return bool(
        evidence.runs(body, cover.widths, FOCUS_MM).max() >= LIKELY_LESION
        or evidence.runs(ill, cover.widths, FOCUS_MM).max() >= PLAIN_LESION
        or body.max() >= PLAIN_LESION
    )


def _keys(lungs: Sequence[LungFinding], ill: Floats, cover: Coverage, label: Label, focus: bool) -> list[int]:
    if label == HEALTHY:
        # What a reader should check first is whatever came closest to a lesion.
        candidates = ~cover.tips | (focus & (ill >= PLAIN_LESION))
        return evidence.key_slices(ill * candidates, candidates & (ill >= 0.5), cover.widths)
    # Probability saturates on any plain lesion, so the area of heat tells the most affected slices apart.
    heat = np.array([lung.heat.max(0).mean() * lung.crop.height * lung.crop.width for lung in lungs])
    sustained = np.minimum(ill, evidence.around(ill, cover.widths, RUN_MM)) * ~cover.tips
    scores = sustained**2 * (heat + 1)
    return evidence.key_slices(
        scores, (sustained >= 0.5) & (scores >= KEY_SHARE * scores.max()), cover.widths
    )


def _member_names(manifest: Manifest) -> list[str]:
    names = [member.name for member in manifest.members]
    totals = Counter(names)
    return [
        f"{name} {names[: index + 1].count(name)}" if totals[name] > 1 else name
        for index, name in enumerate(names)
    ]
