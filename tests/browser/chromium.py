"""The Chromium on PATH, and what tests and benchmarks ask of a viewer page."""

from contextlib import contextmanager

import numpy as np
from playwright.sync_api import expect, sync_playwright

LAPTOP = {"width": 1366, "height": 768}
PATIENCE_MS = 60_000

expect.set_options(timeout=PATIENCE_MS)

_PIXELS = """canvas => {
  const small = new OffscreenCanvas(96, 96).getContext("2d");
  small.drawImage(canvas, 0, 0, 96, 96);
  return Array.from(small.getImageData(0, 0, 96, 96).data);
}"""


@contextmanager
def chromium(path):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


def shows_slice(page, index=None):
    """Wait until the viewer has drawn that slice, or any, with its heat."""
    expect(page.locator("#canvas[data-shown]:not([data-shown=''])")).to_be_visible()
    if index is not None:
        expect(page.locator("#canvas")).to_have_attribute("data-shown", str(index))
    page.evaluate("new Promise(requestAnimationFrame)")
    expect(page.locator("#slice-status")).to_be_empty()


def picture(page, canvas="#canvas"):
    """What a canvas of the viewer holds, squeezed to (96, 96, 3) RGB."""
    shows_slice(page)
    return np.reshape(page.locator(canvas).evaluate(_PIXELS), (96, 96, 4))[..., :3]


def coloured(page):
    """(96, 96) bool: where the canvas shows heat. Heat is warm or violet, and the opacity outline is not."""
    red, green, blue = picture(page).transpose(2, 0, 1)
    return red - np.minimum(green, blue) > 2


def outlined(page, canvas="#canvas"):
    """(96, 96) bool: where the canvas shows the opacity outline, which is cyan."""
    red, green, blue = picture(page, canvas).transpose(2, 0, 1)
    return (green - red > 2) & (blue - red > 2)


def drag(page, *points, button="left", canvas="#canvas"):
    """Points are pixels from the middle of the image."""
    box = page.locator(canvas).bounding_box()
    for at, (x, y) in enumerate(points):
        page.mouse.move(box["x"] + box["width"] / 2 + x, box["y"] + box["height"] / 2 + y)
        if at == 0 and len(points) > 1:
            page.mouse.down(button=button)
    if len(points) > 1:
        page.mouse.up(button=button)
