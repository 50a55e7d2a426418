"""From labelled files to samples, by the reader and the preprocessing that serve."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from drapnet.errors import Refused
from drapnet.files.dataset import Row
from drapnet.files.scan import Unreadable
from drapnet.imaging.preprocess import prepare
from drapnet.imaging.spec import Preprocessing
from drapnet.labelled.identity import keyed_fingerprint
from drapnet.model.manifest import Seen, fingerprint
from training.samples import Samples, sample_of
from training.whole_scans import Chosen, SliceChooser

LEAST_LUNG = 0.002


@dataclass(frozen=True)
class Gathered:
    samples: Samples
    seen: Seen
    left_out: list[tuple[Row, str]]
    """Each row that gave no sample, with the reason."""
    chosen_by_model: int
    """Slices of whole ill scans that nobody had marked, and in which the shipped model found disease."""


def gather(
    rows: Sequence[Row],
    spec: Preprocessing,
    secret: bytes | None = None,
    advance: Callable[[], object] = lambda: None,
) -> Gathered:
    """`seen` names the patients only if there is a site's `secret` to key their digests with."""
    chooser, by_model = SliceChooser(rows), 0
    kept: dict[str, Samples] = {}
    left_out = []
    for row in rows:
        try:
            new = [chosen for chosen in chooser.slices_of(row) if chosen.slice.hash not in kept]
            if not new:
                raise Unreadable("duplicate", "It repeats an earlier picture.")
            own = {chosen.slice.hash: sample for chosen in new if (sample := _sample(row, chosen, spec))}
            if not own:
                raise Unreadable("no_lung", "No lung was found in it.")
            kept |= own
            by_model += len(own) * new[0].by_model
        except Unreadable as problem:
            left_out.append((row, problem.reason))
        advance()
    if not kept:
        raise Refused(
            "No file gave a slice to train on." + (f" The first: {left_out[0][1]}" if left_out else "")
        )
    samples = Samples.joined(list(kept.values()))
    patients = [keyed_fingerprint(secret, patient) for patient in set(samples.patients)] if secret else []
    seen = Seen(pictures=sorted(map(fingerprint, kept)), keyed_patients=sorted(patients))
    return Gathered(samples, seen, left_out, by_model)


def _sample(row: Row, chosen: Chosen, spec: Preprocessing) -> Samples | None:
    """None for a slice with no lung."""
    prepared = prepare(chosen.slice.pixels, chosen.slice.hounsfield, spec)
    if prepared.lung_share < LEAST_LUNG:
        return None
    return sample_of(prepared, row.label, row.patient or row.name, row.source, chosen.lesions)
