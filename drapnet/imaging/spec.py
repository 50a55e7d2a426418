"""The description of a preprocessing, which every bundle carries."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Preprocessing(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    method: Literal["lungs-1", "paper"] = "lungs-1"
    """`lungs-1` crops to what the lung finder of that name finds; `paper` cuts off fixed borders."""

    size: int = Field(160, ge=32, le=1024)
    """The side of the networks' input, in pixels."""

    margin: float = Field(0.08, ge=0, le=1)
    """What is kept around the lungs on each side, as a share of their box."""
