// Mouse, pen and touch on the image.

const WHEEL_NOTCH = 40; // A mouse sends at least this much a notch; a touchpad sends a stream of small steps.
const DRAG_PER_SLICE = 8;

/**
 * `pane` is a Pane.
 * The left button does what the chosen tool does; the middle one pans and the right one zooms.
 */
export function followPointer(canvas, pane) {
  const { viewport } = pane;
  const held = new Map();
  let drag = null;
  let turned = 0;

  const drags = {
    window: () => ({ move: (dx, dy) => pane.adjustWindow(dx, dy) }),
    pan: () => ({ move: (dx, dy) => viewport.panBy(dx, dy) }),
    zoom: (start) => ({ move: (_, dy) => viewport.zoomBy(Math.exp(-dy / 160), start) }),
    scroll() {
      let moved = 0;
      return {
        move(_, dy) {
          const steps = Math.trunc((moved += dy) / DRAG_PER_SLICE);
          moved -= steps * DRAG_PER_SLICE;
          if (steps) pane.step(steps);
        },
      };
    },
  };

  function pinch(from, to, other) {
    const apart = ([x, y]) => Math.max(1, Math.hypot(x - other[0], y - other[1]));
    viewport.zoomBy(apart(to) / apart(from), [(to[0] + other[0]) / 2, (to[1] + other[1]) / 2]);
    viewport.panBy((to[0] - from[0]) / 2, (to[1] - from[1]) / 2);
  }

  canvas.addEventListener("pointerdown", (event) => {
    const point = [event.offsetX, event.offsetY];
    const tool = [pane.display.tool, "pan", "zoom"][event.button];
    if (!tool) return;
    event.preventDefault();
    canvas.focus({ preventScroll: true, focusVisible: false });
    canvas.setPointerCapture(event.pointerId);
    held.set(event.pointerId, point);
    drag?.cancel?.();
    drag = held.size === 1 ? (drags[tool] ?? pane.drags[tool])?.(point) : null;
    pane.hover(point);
  });

  canvas.addEventListener("pointermove", (event) => {
    const point = [event.offsetX, event.offsetY];
    const last = held.get(event.pointerId);
    pane.hover(point);
    if (!last) return;
    held.set(event.pointerId, point);
    if (held.size === 2)
      pinch(
        last,
        point,
        [...held.values()].find((other) => other !== point),
      );
    else drag?.move(point[0] - last[0], point[1] - last[1], point);
  });

  for (const [type, ending] of [
    ["pointerup", "end"],
    ["pointercancel", "cancel"],
  ]) {
    canvas.addEventListener(type, (event) => {
      held.delete(event.pointerId);
      drag?.[ending]?.();
      drag = null;
    });
  }

  function wheel(event) {
    event.preventDefault();
    // Browsers report a touchpad's pinch as the wheel with Ctrl.
    if (event.ctrlKey) return viewport.zoomBy(Math.exp(-event.deltaY / 300), [event.offsetX, event.offsetY]);
    turned +=
      event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? event.deltaY : Math.sign(event.deltaY) * WHEEL_NOTCH;
    if (Math.abs(turned) < WHEEL_NOTCH) return;
    pane.step(Math.sign(turned));
    turned = 0;
  }

  canvas.addEventListener("wheel", wheel, { passive: false });
  canvas.addEventListener("pointerleave", () => pane.hover(null));
  canvas.addEventListener("contextmenu", (event) => event.preventDefault());
}
