"""Where the model card lies, for the page that serves it and the commands that point to it."""

from pathlib import Path

_IN_WHEEL = Path(__file__).parent / "web" / "pages" / "model-card.md"
MODEL_CARD = _IN_WHEEL if _IN_WHEEL.exists() else Path(__file__).parents[1] / "docs" / "model-card.md"
