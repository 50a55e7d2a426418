"""The report's three plots, as SVG."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from drapnet import metrics
from drapnet.labels import LABELS
from drapnet.validation.figures import Columns
from drapnet.validation.scored import Scored

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#d55e00", "#0072b2", "#cc79a7", "#009e73")
INK = "#0072b2"


def plots(cases: Sequence[Scored]) -> dict[str, bytes]:
    """Title -> picture, from the answers that count."""
    columns = Columns(cases)
    if not (columns.classed & ~columns.refused).any():
        return {}
    drawn = {"ROC": _roc, "Calibration": _calibration, "Accuracy against review share": _review}
    pictures = {}
    for title, draw in drawn.items():
        figure = Figure(figsize=(3.7, 3.7), layout="constrained")
        axes = figure.subplots()
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#eeeeee")
        draw(axes, columns)
        axes.legend(frameon=False, loc="best", fontsize=9)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg")
        pictures[title] = svg.getvalue()
    return pictures


def _roc(axes: Axes, columns: Columns) -> None:
    axes.plot([0, 1], [0, 1], ":", color="grey", label="Chance")
    for index, label in enumerate(LABELS):
        judged = (columns.has(label) | columns.lacks(label)) & ~columns.refused
        positive, scores = columns.has(label)[judged], columns.probability(label)[judged]
        if positive.any() and not positive.all():
            caption = f"{label}, AUC {metrics.auc(positive, scores):.3f}"
            axes.plot(*roc_curve(positive, scores)[:2], color=COLOURS[index], label=caption)
    axes.set(xlabel="1 − specificity", ylabel="Sensitivity")


def _calibration(axes: Axes, columns: Columns) -> None:
    answered = columns.classed & ~columns.refused
    curve = metrics.reliability(columns.confidence[answered], columns.correct[answered])
    axes.plot([0, 1], [0, 1], ":", color="grey", label="Perfect")
    axes.plot(curve.confidence, curve.accuracy, "o-", color=INK, label="Model, with cases in each bin")
    for confidence, accuracy, size in zip(*curve, strict=True):
        axes.annotate(str(size), (confidence, accuracy), (3, -11), textcoords="offset points", fontsize=8)
    axes.set(xlabel="Probability of the answer", ylabel="Share that was right")


def _review(axes: Axes, columns: Columns) -> None:
    correct, unflagged = columns.correct[columns.classed], columns.unflagged[columns.classed]
    # A refused case goes to a reader before any other.
    sent, accuracy = metrics.review_curve(np.nan_to_num(columns.confidence[columns.classed]), correct)
    served = metrics.share(correct[unflagged])
    axes.plot(sent, accuracy, color=INK, label="Least confident first")
    axes.plot(1 - unflagged.mean(), served, "D", color=COLOURS[0], label="The model's review flag")
    lowest = np.nanmin([accuracy.min(), served]) - 0.05
    axes.set(xlabel="Share sent to review", ylabel="Accuracy of the rest", ylim=(lowest, 1.01))
