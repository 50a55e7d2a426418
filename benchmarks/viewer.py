"""Open and scroll a long case in Chromium: `python -m benchmarks.viewer [--slices 600]`."""

import argparse
import shutil
import time

import numpy as np
from playwright.sync_api import Page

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

# One key for each frame; a step lasts until the frame in which its slice is drawn.
SCROLL = """async (slices) => {
  const canvas = document.getElementById("canvas");
  const steps = [];
  for (let index = 0; index < slices; index++) {
    const started = performance.now();
    canvas.dispatchEvent(new KeyboardEvent("keydown", { key: index ? "ArrowDown" : "Home", bubbles: true }));
    do await new Promise(requestAnimationFrame);
    while (canvas.dataset.shown !== String(index));
    steps.push(performance.now() - started);
  }
  return steps;
}"""


def diagnosed_case(server: Server, slices: int) -> str:
    files = [("files", file) for file in scan_files("COVID-19", slices=slices)]
    with server.client() as client:
        return client.post("/predict?wait=600", files=files).raise_for_status().json()["cases"][0]["id"]


def scrolling(page: Page, slices: int) -> str:
    started = time.perf_counter()
    steps = page.evaluate(SCROLL, slices)
    rate = slices / (time.perf_counter() - started)
    return f"{rate:.0f} slices/s; a step: median {np.median(steps):.0f} ms, longest {max(steps):.0f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slices", type=int, default=600)
    slices = parser.parse_args().slices
    path = shutil.which("chromium") or parser.error("chromium is not on PATH. Install it.")
    with serve() as server, chromium(path) as browser:
        address = f"/ui/cases/{diagnosed_case(server, slices)}"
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
            "heat": "With its heatmap",
            "all": "Every slice is held",
        }
        rows = [(name, f"{moments[moment]:.0f} ms") for moment, name in names.items()]
        rows.append(("Scrolling through, with heat", scrolling(page, slices)))

        page.goto(address)
        page.locator("#canvas[data-shown]").wait_for()
        rows.append(("The same, at once on opening", scrolling(page, slices)))
    print_table(f"{slices} slices of 512 × 512, in Chromium without a GPU", ["Measure", "Result"], rows)


if __name__ == "__main__":
    main()
