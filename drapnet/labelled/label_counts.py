"""How many labels a site has to learn from, and how many more it needs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from drapnet.labelled.final_labels import FinalLabel, final_labels
from drapnet.labelled.identity import details_by_case, patients_by_case
from drapnet.labels import CLASSES, HEALTHY, LABELS
from drapnet.store.tables.registry import ModelVersion

LEAST_PATIENTS = 10
"""In each of two classes. One class alone would teach the model to give that answer to the whole site."""


class ClassSupply(BaseModel):
    label: str
    cases: int
    patients: int = Field(description="Those with a slice to learn from.")
    new: int = Field(description="Cases that became final after the last retraining began.")


class Supply(BaseModel):
    classes: list[ClassSupply]
    new: int
    unpicked: int = Field(description="Cases where readers overruled the model and picked no slice.")
    unnamed: int = Field(description="Cases whose files name no patient. Each counts as one patient.")
    shortage: str | None = Field(description="What is missing before a retraining can start.")


def supply(db: Session) -> Supply:
    finals = list(final_labels(db))
    since = _last_retraining(db)
    cases = Counter(final.label for final in finals)
    new = Counter(final.label for final in finals if since is None or final.final_at > since)
    named = patients_by_case(details_by_case(db, [final.case_id for final in finals if final.slices]))
    patients = teaching_patients((final, named.get(final.case_id, final.study)) for final in finals)
    return Supply(
        classes=[ClassSupply(label=c, cases=cases[c], patients=patients[c], new=new[c]) for c in CLASSES],
        new=new.total(),
        unpicked=sum(not final.slices for final in finals),
        unnamed=sum(final.patient is None for final in finals),
        shortage=shortage(patients),
    )


def teaching_patients(cases: Iterable[tuple[FinalLabel, str]]) -> Counter[str]:
    """By label, how many of these cases' patients have a slice to learn from."""
    patients = defaultdict(set)
    for final, patient in cases:
        if final.slices:
            patients[final.label].add(patient)
    return Counter({label: len(own) for label, own in patients.items()})


def shortage(patients: Mapping[str, int]) -> str | None:
    """Names the two classes that are nearest to having enough."""
    nearest = sorted(LABELS, key=lambda label: (-patients.get(label, 0), label != HEALTHY))[:2]
    missing = {label: LEAST_PATIENTS - patients.get(label, 0) for label in nearest}
    wanted = " and ".join(f"{count} more {label}" for label, count in missing.items() if count > 0)
    if not wanted:
        return None
    have = ", ".join(f"{patients.get(label, 0)} {label}" for label in LABELS)
    return (
        f"Too few labels: retraining needs {LEAST_PATIENTS} patients in each of two classes, and has {have}. "
        f"Label {wanted}, or bring in confirmed cases with `drapnet import`."
    )


def _last_retraining(db: Session) -> datetime | None:
    retrained = select(ModelVersion.data).where(ModelVersion.origin == "retrained")
    data = db.scalar(retrained.order_by(ModelVersion.created_at.desc()).limit(1))
    return datetime.fromisoformat(data["labels_until"]) if data else None
