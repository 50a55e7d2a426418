"""Put a scan's slices together into one answer: whether, where, how much, and then what."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch

from drapnet.diagnosis import abnormality, evidence
from drapnet.diagnosis.coverage import Coverage
from drapnet.diagnosis.differential import cause_shares, differential
from drapnet.diagnosis.evidence import MAX_KEYS, RUN_MM, Floats
from drapnet.diagnosis.finding import CaseFinding, LungFinding, SliceFinding, by_label
from drapnet.diagnosis.opacities import Opacities
from drapnet.diagnosis.review import TECHNICAL, review_reasons
from drapnet.labels import DISEASES, LABELS, OTHER, Cause
from drapnet.model.ensemble import Prediction, majority_vote
from drapnet.model.manifest import Manifest
from drapnet.model.uncertainty import review_codes
from drapnet.schema import Finding, MemberVote, SkippedFile

KEY_SHARE = 0.2
"""A lesion gets a key slice if it has this share of the largest one's volume."""
NODULE_ODDS = 4.0
"""The ensemble learnt from few tumours. Where a nodule or a mass leads, `other` counts this many times."""


def conclude(
    slices: list[SliceFinding],
    cover: Coverage,
    opacities: Opacities,
    manifest: Manifest,
    skipped: list[SkippedFile],
) -> CaseFinding:
    """`cover.lung` names the slices whose `lung` is set."""
    lungs = [one.lung for one in slices if one.lung]
    body = np.flatnonzero(~cover.tips)
    trust = abnormality.trust_in_slices(opacities)[cover.lung]
    case = _as_one([lungs[index] for index in body], cover.widths[body], trust[body], manifest)
    probabilities, other = by_label(case.probabilities[0]), float(case.other[0])
    slices_ill = np.array([1 - one.lung.probabilities["HC"] if one.lung else 0 for one in slices])
    finding = abnormality.finding_of(
        1 - probabilities["HC"], slices_ill, opacities, manifest.thresholds.healthy
    )
    tiny_nodules = opacities.tiny_nodules >= abnormality.FULL_OF_NODULES
    holds: dict[str, object] = {
        "possible_lesion": finding == "unsure",
        "small_focus": finding != "clear" and case.labels[0] == LABELS.index("HC") and bool(opacities.spots),
        "tiny_nodules": tiny_nodules,
        "cause_unclear": True,
        **{code: True for code in review_codes(case, 0, manifest.thresholds) if code != "possible_lesion"},
        "missing_slices": cover.missing,
        "partial_lungs": cover.partial,
        "repeated_slices": cover.repeated,
        "unsure_orientation": np.mean([lung.upright for lung in lungs]) <= 0.5,
    }
    codes = [code for code, held in holds.items() if held and (finding != "clear" or code in TECHNICAL)]
    shares = _weighed_by_shape(cause_shares(probabilities, other), opacities)
    return CaseFinding(
        model=manifest.version,
        finding=finding,
        extent=opacities.extent,
        lesions=list(opacities.lesions),
        differential=[] if finding == "clear" else differential(shares),
        label=LABELS[case.labels[0]],
        probabilities=probabilities,
        other=other,
        majority_vote=LABELS[case.majority[0]],
        members=[
            MemberVote(member=name, label=LABELS[vote.argmax()], probabilities=by_label(vote))
            for name, vote in zip(_member_names(manifest), case.members[0], strict=True)
        ],
        review_reasons=review_reasons(codes),
        slices=slices,
        keys=[int(cover.lung[key]) for key in _keys(slices_ill[cover.lung], cover, opacities, finding)],
        skipped=skipped,
    )


def _as_one(lungs: Sequence[LungFinding], widths: Floats, trust: Floats, manifest: Manifest) -> Prediction:
    """The case in the form of one slice's prediction, so that the same thresholds can judge it."""
    slices = np.array([list(lung.probabilities.values()) for lung in lungs])
    members = np.stack([lung.members for lung in lungs])
    other = np.array([lung.other for lung in lungs])
    if len(lungs) == 1:
        probabilities, votes = slices, members
        majority = np.array([LABELS.index(lungs[0].majority_vote)])
    else:
        other_among_ill = (other / (1 - slices[:, -1]).clip(1e-6)).clip(0, 1)
        slices = evidence.discounted(slices, trust)
        probabilities = evidence.case_probabilities(slices, widths)[None]
        each_member = (evidence.discounted(one, trust) for one in members.swapaxes(0, 1))
        votes = np.array([[evidence.case_probabilities(one, widths) for one in each_member]])
        majority = majority_vote(torch.from_numpy(votes)).numpy()
        other = evidence.say(1 - slices[:, -1], widths) @ other_among_ill * (1 - probabilities[:, -1])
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


def _weighed_by_shape(shares: dict[Cause, float], opacities: Opacities) -> dict[Cause, float]:
    if opacities.tiny_nodules >= abnormality.FULL_OF_NODULES:
        shares["SPT"] += 1
    if abnormality.led_by_a_nodule(opacities):
        shares[OTHER] = NODULE_ODDS * max(shares[OTHER], 1 / len(shares))
    total = sum(shares.values())
    return {cause: share / total for cause, share in shares.items()}


def _keys(ill: Floats, cover: Coverage, opacities: Opacities, finding: Finding) -> list[int]:
    """Indices into `cover.lung`: the largest lesions, and then the other slices with much opacity."""
    areas = opacities.areas[cover.lung]
    if finding == "clear" or not opacities.spots:
        # What a reader should check first is whatever came closest to a lesion.
        ill = ill * ~cover.tips
        return evidence.key_slices(ill, (ill >= 0.5) & (finding != "clear"), cover.widths)
    shown = [spot for spot in opacities.spots if spot.ml >= KEY_SHARE * opacities.spots[0].ml]
    scores = areas / max(areas.max(), 1e-9)
    wanted = scores >= 0.5
    for rank, spot in reversed(list(enumerate(shown[:MAX_KEYS]))):
        index = np.searchsorted(cover.lung, spot.slice)
        scores[index], wanted[index] = 1 + MAX_KEYS - rank, True
    return evidence.key_slices(scores, wanted, cover.widths)


def _member_names(manifest: Manifest) -> list[str]:
    names = [member.name for member in manifest.members]
    totals = Counter(names)
    return [
        f"{name} {names[: index + 1].count(name)}" if totals[name] > 1 else name
        for index, name in enumerate(names)
    ]
