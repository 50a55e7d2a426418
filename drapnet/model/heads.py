"""The dense layers that end a network. Logits are in the order of LABELS, and then `other`."""

import torch
from torch import Tensor, nn

from drapnet.labels import DISEASES, LABELS

CLASSES = len(LABELS) + 1
HEALTHY_INDEX = len(DISEASES)
OTHER_INDEX = len(LABELS)

RESTING_EVIDENCE = -5.0
"""The evidence head's fixed bias. Grad-CAM is the evidence less this, so it is near zero on clear lung."""


def with_healthy(evidence: Tensor) -> Tensor:
    """Put HC's logit of zero among the (batch, 4) logits of the three diseases and `other`."""
    zero = torch.zeros_like(evidence[:, :1])
    return torch.cat([evidence[:, :HEALTHY_INDEX], zero, evidence[:, HEALTHY_INDEX:]], dim=1)


class EvidenceHead(nn.Module):
    """One dense layer, applied at every position. A disease's logit is the mean of its top positions.

    HC has no evidence of its own: it is what is left when no position shows a disease.
    """

    def __init__(self, channels: int, top: int) -> None:
        super().__init__()
        self.dense = nn.Linear(channels, CLASSES - 1, bias=False)
        self.top = top

    def evidence(self, features: Tensor) -> Tensor:
        """(batch, 4, rows, columns) logits of the three diseases and `other`."""
        with torch.autocast(features.device.type, enabled=False):
            return self.dense(features.permute(0, 2, 3, 1).float()).permute(0, 3, 1, 2) + RESTING_EVIDENCE

    def forward(self, pooled: Tensor) -> Tensor:
        positions = self.evidence(pooled).flatten(2)
        return with_healthy(positions.topk(min(self.top, positions.shape[-1])).values.mean(-1))


class DenseHead(nn.Sequential):
    """The papers' ending: flatten, then two dense layers."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__(
            nn.Flatten(), nn.Linear(inputs, hidden), nn.ReLU(), nn.Dropout(0.3), nn.Linear(hidden, CLASSES)
        )
