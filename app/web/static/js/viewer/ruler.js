// Distances in millimetres, measured by dragging on one pane. They are not saved.

const SHORTEST = 3; // Screen pixels. A click measures nothing.

export class Ruler {
  #lines = [];

  /** A drag, for `followPointer`. The line stays on the image on which it began, which `place` names. */
  start(first, { viewport, plane, place }) {
    if (!plane.spacing || plane.skewed) return null;
    const from = viewport.toSlice(first, plane);
    const line = { place, spacing: plane.spacing, from, to: null };
    this.#lines.push(line);
    const drop = () => {
      this.#lines = this.#lines.filter((other) => other !== line);
      viewport.redraw();
    };
    const move = (_dx, _dy, point) => {
      const long = Math.hypot(point[0] - first[0], point[1] - first[1]) >= SHORTEST;
      line.to = long ? viewport.toSlice(point, plane) : null;
      viewport.redraw();
    };
    return { move, cancel: drop, end: () => line.to || drop() };
  }

  /** The viewport's marks. */
  on(place) {
    return this.#lines
      .filter((line) => line.place === place && line.to)
      .map(({ from, to, spacing: [down, across] }) => {
        const length = Math.hypot((to[0] - from[0]) * across, (to[1] - from[1]) * down);
        return { lines: [[from, to]], open: true, text: `${length.toFixed(1)} mm` };
      });
  }

  removeLast(place) {
    const last = this.#lines.findLastIndex((line) => line.place === place);
    if (last >= 0) this.#lines.splice(last, 1);
  }

  clear() {
    this.#lines = [];
  }
}
