"""The JSON half of a bundle: what the model is, and how far to trust it."""

import hashlib
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from drapnet.errors import Refused
from drapnet.imaging.spec import Preprocessing

SHIPPED = Path(__file__).parent / "shipped"
MANIFEST_FILE = "manifest.json"
FORMAT = 1

Pooling = Literal["rap", "fmp", "fmp-overlap", "strided", "l2", "max", "average"]


class BadBundle(Refused):
    """A folder that is not a usable model. The message says why."""


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Member(_Part):
    """One network: with `rap` pooling a DRAPNet, with `fmp` a DFMPNN, and otherwise a baseline."""

    pooling: Pooling = "rap"
    blocks: tuple[tuple[int, int], ...] = Field(min_length=1)
    """Convolutions and channels of each block."""
    head: Literal["evidence", "dense"] = "evidence"
    top: int = Field(2, ge=1)
    """The evidence head averages this many of the strongest positions."""
    hidden: int = Field(128, ge=1)
    """The width of the dense head's first layer."""
    alpha: float = Field(1.6, gt=1, le=2)
    passes: int = Field(1, ge=1, le=100)
    """T, for fractional pooling."""
    seed: int = 0
    """Fixes the pooling regions that are served."""

    @property
    def fractional(self) -> bool:
        return self.pooling.startswith("fmp")

    @property
    def name(self) -> str:
        return "DFMPNN" if self.fractional else "DRAPNet" if self.pooling == "rap" else f"{self.pooling} CNN"

    @property
    def weighted_layers(self) -> int:
        return sum(count for count, _ in self.blocks) + (1 if self.head == "evidence" else 2)


class Calibration(_Part):
    """Whether a slice is ill, and which disease it shows, are calibrated apart: logits / temperature + bias.

    Uncalibrated, the networks are underconfident about the first, and overconfident about the second.
    """

    temperature: float = Field(1.0, gt=0)
    """Among the diseases."""
    healthy_temperature: float = Field(1.0, gt=0)
    """For HC against all diseases together."""
    bias: tuple[float, float, float, float, float] = (0, 0, 0, 0, 0)
    """In the order of LABELS, and then other."""


class Thresholds(_Part):
    """Past these, a slice needs review."""

    confidence: float = 0.7
    """The least probability of a disease that is given as the label."""
    healthy: float = 0.93
    """The least probability of HC for an HC."""
    agreement: float = 0.75
    """The least share of members that give the label."""
    other: float = 0.25
    """The greatest probability of a disease that is none of the three."""
    novelty: float = 3.0
    """The greatest distance from the training slices, which lie at about 1."""


class Seen(_Part):
    """Fingerprints of what the model was trained and calibrated on."""

    pictures: list[str] = []
    patients: list[str] = []
    """Plain digests, which suit only a public data set's names for its patients."""
    keyed_patients: list[str] = []
    """Digests that only the site that trained the model can recognise."""


class Manifest(_Part):
    format: Literal[1] = 1
    version: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")
    parent: str | None = None
    preprocessing: Preprocessing
    members: list[Member] = Field(min_length=1)
    decision: Literal["mean", "majority"] = "mean"
    calibration: Calibration = Calibration()
    thresholds: Thresholds = Thresholds()
    recipe: dict[str, Any] = {}
    evaluation: dict[str, Any] = {}
    seen: Seen = Seen()

    @classmethod
    def load(cls, folder: Path = SHIPPED) -> "Manifest":
        try:
            return cls.model_validate_json((folder / MANIFEST_FILE).read_bytes())
        except OSError as error:
            raise BadBundle(
                f"{folder} has no readable {MANIFEST_FILE}. Give a folder that `drapnet train` wrote."
            ) from error
        except ValidationError as error:
            problem = error.errors()[0]
            raise BadBundle(
                f"{folder / MANIFEST_FILE} is damaged, or is not of bundle format {FORMAT} and needs a newer "
                f"DRAPNet ({'.'.join(map(str, problem['loc']))}: {problem['msg']})."
            ) from error


def fingerprint(text: str) -> str:
    """How `Seen` stores a patient's identifier or a slice's pixel hash."""
    return hashlib.sha256(text.encode()).hexdigest()[:12]
