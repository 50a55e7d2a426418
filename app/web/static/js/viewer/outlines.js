// Lesion outlines, drawn freehand. One's own are solid green; other readers' are dashed white.

import { $, button, el, fill } from "../dom.js";
import { count } from "../words.js";

const MINE = "#5dffb8";
const STEP = 4; // Screen pixels between an outline's points.
const MOST_POINTS = 400;

export class Outlines {
  #feedback;
  #viewer;
  #drawing = null;

  constructor(feedback, viewer) {
    [this.#feedback, this.#viewer] = [feedback, viewer];
    for (const source of [feedback, viewer]) source.watch(() => this.#list());
  }

  on(index) {
    const others = this.#feedback.others.flatMap(({ outlines }) => outlines);
    return [
      ...others.map((outline) => ({ ...outline, colour: "#fff", dashed: true })),
      ...this.#feedback.outlines.map((outline) => ({ ...outline, colour: MINE })),
      { ...this.#drawing, colour: MINE, open: true },
    ].filter(({ slice }) => slice === index);
  }

  /** A drag, for `followPointer`. */
  start(first) {
    const { viewport, slice, index } = this.#viewer;
    const inside = (point) => {
      const [x, y] = viewport.toSlice(point, slice);
      return [
        [x, slice.columns],
        [y, slice.rows],
      ].map(([at, side]) => Math.round(10 * Math.min(side - 1, Math.max(0, at))) / 10);
    };
    const points = [inside(first)];
    let last = first;
    this.#drawing = { slice: index, points };
    const cancel = () => {
      this.#drawing = null;
      viewport.redraw();
    };
    const move = (_dx, _dy, point) => {
      if (Math.hypot(point[0] - last[0], point[1] - last[1]) < STEP) return;
      points.push(inside((last = point)));
      viewport.redraw();
    };
    const end = () => {
      cancel();
      const stride = Math.ceil(points.length / MOST_POINTS);
      const outline = { slice: index, points: points.filter((_, at) => at % stride === 0) };
      if (points.length >= 3) this.#feedback.amend({ draw: [outline] });
    };
    return { move, end, cancel };
  }

  removeLast() {
    const last = this.#feedback.outlines.findLast(({ slice }) => slice === this.#viewer.index);
    if (last) this.#feedback.amend({ erase: [last] });
  }

  #list() {
    const { outlines } = this.#feedback;
    const slices = [...new Set(outlines.map(({ slice }) => slice))].sort((a, b) => a - b);
    const hint = el(
      "span",
      { className: "fine" },
      "To outline a lesion, press ",
      el("kbd", {}, "O"),
      " and drag round it.",
    );
    const links = slices.map((index) =>
      button(`Slice ${index + 1}`, () => this.#viewer.goTo(index), "small"),
    );
    const remove =
      slices.includes(this.#viewer.index) && button("Remove last", () => this.removeLast(), "small danger");
    fill(
      $("outlines"),
      outlines.length
        ? [count(outlines.length, "outline"), el("span", { className: "row" }, links, remove)]
        : hint,
    );
  }
}
