"""A model as a folder: a JSON manifest and safetensors weights, and never a pickle."""

from dataclasses import dataclass, field
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from drapnet.model.manifest import MANIFEST_FILE, SHIPPED, BadBundle, Manifest
from drapnet.model.networks import Network
from drapnet.model.outliner import Outliner

__all__ = ["MEMORY_FILE", "OUTLINER_FILE", "SHIPPED", "WEIGHTS_FILE", "Bundle"]

WEIGHTS_FILE = "weights.safetensors"
MEMORY_FILE = "memory.safetensors"
OUTLINER_FILE = "outliner.safetensors"


@dataclass
class Bundle:
    manifest: Manifest
    networks: list[Network]
    memory: dict[str, Tensor] = field(default_factory=dict)
    """What retraining needs so as not to forget data that a site doesn't have."""
    outliner: Outliner | None = None
    """Its own, where retraining taught one. Otherwise the packaged one serves."""

    @classmethod
    def load(cls, folder: Path | None = None) -> "Bundle":
        """Read a bundle, by default the shipped one. Every weight must be there, and finite."""
        folder = Path(folder or SHIPPED)
        manifest = Manifest.load(folder)
        try:
            networks = [Network(member, manifest.preprocessing.size).eval() for member in manifest.members]
            weights = load((folder / WEIGHTS_FILE).read_bytes())
            nn.ModuleList(networks).load_state_dict(weights)
            memory = load((folder / MEMORY_FILE).read_bytes()) if (folder / MEMORY_FILE).exists() else {}
            outliner = Outliner.load(folder / OUTLINER_FILE) if (folder / OUTLINER_FILE).exists() else None
        except (OSError, RuntimeError, SafetensorError, ValueError) as error:
            raise BadBundle(
                f"The weights in {folder} are missing, damaged or not those of its manifest. "
                "Copy the whole bundle again."
            ) from error
        if not all(
            tensor.isfinite().all()
            for tensor in [*weights.values(), *(outliner.parameters() if outliner else ())]
        ):
            raise BadBundle(
                f"The weights in {folder} are not all numbers. Its training diverged; train again."
            )
        return cls(manifest, networks, memory, outliner)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        # The manifest goes first and returns last, so that an interrupted save is not taken for a bundle.
        (folder / MANIFEST_FILE).unlink(missing_ok=True)
        (folder / MEMORY_FILE).unlink(missing_ok=True)
        (folder / OUTLINER_FILE).unlink(missing_ok=True)
        (folder / WEIGHTS_FILE).write_bytes(_serialise(nn.ModuleList(self.networks).state_dict()))
        if self.memory:
            (folder / MEMORY_FILE).write_bytes(_serialise(self.memory))
        if self.outliner:
            (folder / OUTLINER_FILE).write_bytes(_serialise(self.outliner.state_dict()))
        (folder / MANIFEST_FILE).write_text(self.manifest.model_dump_json(indent=1) + "\n", encoding="utf-8")


def _serialise(tensors: dict[str, Tensor]) -> bytes:
    return save({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()})
