"""Who is the same patient. The keys here are plain digests, so they must be deleted with their case."""

from __future__ import annotations

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from drapnet.files.scan import Details

_PLACEHOLDER = re.compile(
    r"(anon(ym(ous|e|o|at|i[sz]ed|i[sz]e|isiert)?)?|de(id|identified)|unknown|unk|unidentified|unspecified"
    r"|none|null|nil|na|nan|no|not(set|given|available|specified)|empty|blank|removed|redacted|hidden"
    r"|dummy|default|test|patients?|name|id|mrn|first|last|(john|jane)doe|doe(john|jane)"
    r"|匿名|无|無名)*|0+|x{3,}|9{6,}"
)
_LONGEST_PLACEHOLDER = 64


def is_placeholder(text: str) -> bool:
    """Whether this is what anonymisers and clerks write for everyone. `ANON` is, and `ANON-17` is not."""
    letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))
    return len(letters) <= _LONGEST_PLACEHOLDER and bool(_PLACEHOLDER.fullmatch(letters))


def patient_key(details: Details, issuer: str = "") -> str | None:
    """A digest of the patient's ID, or of the name where the ID is empty. None where nobody is named.

    Beside a placeholder ID the name counts for nothing, since the anonymiser wrote that too.
    """
    who = details.patient_id.strip() or details.patient_name.strip()
    if is_placeholder(who):
        return None
    return hashlib.sha256(f"{issuer}\\{who}".encode(errors="replace")).hexdigest()


def issuer_of(details: Details) -> str:
    return "" if is_placeholder(details.issuer) else details.issuer.strip()


def issued_key(details: Details) -> str | None:
    """Unlike `patient_key`, it tells apart two hospitals' patients who have the same ID."""
    return patient_key(details, issuer_of(details))


def group_patients(scans: Sequence[Details]) -> list[str | None]:
    """For each scan, a key that all scans of its patient share. Use it to count patients or to split them.

    An ID with no issuer may be any issuer's, so it joins them all.
    """
    without_issuer = {patient_key(details) for details in scans if not issuer_of(details)}
    return [patient_key(one) if patient_key(one) in without_issuer else issued_key(one) for one in scans]


def same_patient(one: Details, other: Details) -> bool:
    """Whether two scans may be shown as one patient's. Any detail that both give must agree."""
    key = patient_key(one)
    if key is None or key != patient_key(other):
        return False
    ours, theirs = _traits(one), _traits(other)
    shared = ours.keys() & theirs.keys()
    # Many people share a name.
    identified = (one.patient_id.strip() and other.patient_id.strip()) or "birth_date" in shared
    return bool(identified) and all(ours[trait] == theirs[trait] for trait in shared)


def _traits(details: Details) -> dict[str, str]:
    sex = details.sex.strip().upper()[:1]
    traits = {
        "issuer": issuer_of(details),
        "birth_date": "".join(filter(str.isdigit, details.birth_date)).lstrip("0"),
        "sex": sex if sex in "MF" else "",
    }
    return {trait: value for trait, value in traits.items() if value}
