"""The HTML report. It loads nothing, and names no patient or file, so cases go by number."""

import base64
from collections import Counter
from importlib.resources import files

import cv2
import jinja2
import numpy as np

from drapnet.imaging.heatmap import display, overlay, png
from drapnet.validation.figures import ANSWERS, SCORES
from training.evaluation.controls import CONTROLS
from training.evaluation.evaluate import Evaluation
from training.evaluation.examination import Diagnosed
from training.evaluation.masks import served_heat
from training.evaluation.plots import plots

PICTURE_SIDE = 280


def report_page(evaluation: Evaluation) -> str:
    report = evaluation.report
    source = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return template.render(
        report=report,
        answers=ANSWERS,
        score_names=SCORES,
        control_names=CONTROLS,
        plots={title: _address("svg+xml", svg) for title, svg in plots(evaluation.counted).items()},
        mistakes=[
            (number, diagnosed.case, _address("png", _slice_and_heat(diagnosed)))
            for number, diagnosed in evaluation.mistakes.items()
        ],
        refusals=Counter((file.code, file.reason) for file in report.files.refused).most_common(),
    )


def _slice_and_heat(diagnosed: Diagnosed) -> bytes:
    """The lung crop of the key slice, plain and with heat. That leaves out text in the margins."""
    key = diagnosed.finding.slices[diagnosed.finding.keys[0]]
    region = key.lung.crop.region if key.lung else np.s_[:, :]
    grey = display(diagnosed.key_slice.pixels, diagnosed.key_slice.hounsfield)[region]
    heat = served_heat(diagnosed.finding, key)[region]
    pair = np.hstack([overlay(grey, np.zeros_like(heat)), overlay(grey, heat)])
    scale = PICTURE_SIDE / max(grey.shape)
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return png(np.asarray(cv2.resize(pair, None, fx=scale, fy=scale, interpolation=method), np.uint8))


def _address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
