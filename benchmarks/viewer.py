"""Open, scroll, reformat and compare long cases: `python -m benchmarks.viewer [--slices 600]`."""

import argparse
import shutil
import time
from collections.abc import Iterator

import numpy as np
from playwright.sync_api import Page, expect

from benchmarks.server import PASSWORD, Server, serve
from benchmarks.timing import print_table
from drapnet.phantom.files import scan_files
from tests.browser.chromium import LAPTOP, chromium

WATCH_OPENING = """
window.moments = {};
new MutationObserver(() => {
  if (!document.querySelector("#canvas[data-shown]:not([data-shown=''])")) return;
  moments.slice ??= performance.now();
  const text = (id) => document.getElementById(id).textContent;
  if (!text("slice-status")) moments.heat ??= performance.now();
  if (!text("slice-place").includes("loaded")) moments.all ??= performance.now();
}).observe(document, { subtree: true, childList: true, attributeFilter: ["data-shown"] });
"""

# One key for each frame; a step lasts until the frame in which its image is drawn.
SCROLL = """async ([id, images]) => {
  const canvas = document.getElementById(id);
  const steps = [];
  for (let index = 0; index < images; index++) {
    const started = performance.now();
    canvas.dispatchEvent(new KeyboardEvent("keydown", { key: index ? "ArrowDown" : "Home", bubbles: true }));
    do await new Promise(requestAnimationFrame);
    while (canvas.dataset.shown !== String(index));
    steps.push(performance.now() - started);
  }
  return steps;
}"""
SIDE = 512


def diagnosed_case(server: Server, slices: int, day: str) -> str:
    """One patient's scan of that day."""
    visit = {"StudyDate": day, "PatientID": "BENCHMARK-1"}
    files = [("files", file) for file in scan_files("COVID-19", int(day), SIDE, slices, **visit)]
    with server.client() as client:
        return client.post("/predict?wait=600", files=files).raise_for_status().json()["cases"][0]["id"]


def scrolling(page: Page, images: int, canvas: str = "canvas") -> str:
    started = time.perf_counter()
    steps = page.evaluate(SCROLL, [canvas, images])
    rate = images / (time.perf_counter() - started)
    return f"{rate:.0f} images/s; a step: median {np.median(steps):.0f} ms, longest {max(steps):.0f} ms"


def with_tools(page: Page, slices: int) -> Iterator[tuple[str, str]]:
    """The page holds all its slices, and its patient has an earlier scan."""
    for plane, canvas, images in (
        ("Axial", "canvas", slices),
        ("Coronal", "coronal-canvas", SIDE),
        ("Sagittal", "sagittal-canvas", SIDE),
    ):
        page.get_by_role("button", name=plane).click()
        for slab in ("MIP 10 mm", "MIP 20 mm", "No MIP"):
            page.get_by_label("Slab MIP").select_option(slab)
            yield f"{plane}, {slab}", scrolling(page, images, canvas)
    page.get_by_role("button", name="Compare").click()
    page.locator("#prior-canvas[data-shown]").wait_for()
    expect(page.locator("#prior-slice-place")).not_to_contain_text("loaded")
    yield "Two scans side by side", scrolling(page, slices)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slices", type=int, default=600)
    slices = parser.parse_args().slices
    path = shutil.which("chromium") or parser.error("chromium is not on PATH. Install it.")
    with serve() as server, chromium(path) as browser:
        diagnosed_case(server, slices, "20250101")
        address = f"/ui/cases/{diagnosed_case(server, slices, '20250301')}"
        server.add_user("reader", "junior")
        page = browser.new_page(base_url=server.url, viewport=LAPTOP)
        page.request.post("/session", data={"name": "reader", "password": PASSWORD})
        page.add_init_script(WATCH_OPENING)

        page.goto(address)
        page.locator("#canvas[data-shown]").wait_for()
        while len(moments := page.evaluate("moments")) < 3:
            page.wait_for_timeout(250)
        names = {
            "slice": "The first key slice shows",
            "heat": "With its outline and heatmap",
            "all": "Every slice is held",
        }
        rows = [(name, f"{moments[moment]:.0f} ms") for moment, name in names.items()]
        rows += with_tools(page, slices)

        page.goto(address)
        page.locator("#canvas[data-shown]").wait_for()
        rows.append(("Axial, at once on opening", scrolling(page, slices)))
    print_table(f"{slices} slices of 512 × 512, in Chromium without a GPU", ["Measure", "Result"], rows)


if __name__ == "__main__":
    main()
