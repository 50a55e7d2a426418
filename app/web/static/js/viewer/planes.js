// The three planes, and the crosshair at the point that they share.

import { $, onChoice, press } from "../dom.js";
import { usable } from "./display.js";
import { ReformatPane } from "./reformat.js";

const NAMES = ["axial", "coronal", "sagittal"];
const NO_VOLUME = "This needs three or more slices of one size, with known positions and pixel spacing.";

export class Planes {
  /** The plane that is shown large. With "axial", the other two are closed. */
  name = "axial";
  #axial;
  #panes;
  #display;
  #opened;

  /** `opened()` is called when the reformats open. */
  constructor(axial, display, opened) {
    [this.#axial, this.#display, this.#opened] = [axial, display, opened];
    const { volume, plane } = axial;
    this.point = [plane.columns >> 1, plane.rows >> 1];
    this.#panes = { axial };
    if (volume.solid) {
      for (const name of NAMES.slice(1)) this.#panes[name] = new ReformatPane(name, display, volume, this);
      for (const pane of this.panes) this.#addCrosshair(pane);
    } else {
      for (const control of [...$("plane").children].slice(1).concat($("slab")))
        Object.assign(control, { disabled: true, title: NO_VOLUME });
    }
    onChoice($("plane"), (name) => this.show(name));
    axial.watch(() => this.redraw());
    this.show("axial");
  }

  get panes() {
    return Object.values(this.#panes);
  }

  /** The pane that the keys move. */
  get large() {
    return this.#panes[this.name];
  }

  show(name) {
    if (!usable($("plane").querySelector(`[value=${name}]`))) return;
    const [open, wasOpen] = [name !== "axial", this.name !== "axial"];
    this.name = $("panes").dataset.large = name;
    press($("plane"), name);
    for (const pane of this.panes.slice(1)) pane.element.hidden = !open;
    $("tool").querySelector("[value=crosshair]").hidden = !open;
    if (open) this.#opened();
    if (open ? !wasOpen : this.#display.tool === "crosshair") this.#display.toggleTool("crosshair");
    this.redraw();
  }

  next() {
    this.show(NAMES[(NAMES.indexOf(this.name) + 1) % NAMES.length]);
  }

  /** (x, y) in a slice's pixels. */
  moveTo(point) {
    const { columns, rows } = this.#axial.plane;
    this.point = [columns, rows].map((size, axis) => Math.max(0, Math.min(size - 1, Math.floor(point[axis]))));
    this.redraw();
  }

  redraw() {
    for (const pane of this.panes) pane.redraw();
  }

  #addCrosshair(pane) {
    const axial = this.#axial;
    const along = 1 - pane.axis;
    const centre = () =>
      pane === axial ? this.point : [this.point[along], axial.volume.levelOf(axial.index)];
    pane.markers.push(() => (this.name === "axial" ? [] : [{ cross: centre().map((at) => at + 0.5) }]));
    const aim = (screenPoint) => {
      const [x, y] = pane.viewport.toSlice(screenPoint, pane.plane);
      if (pane === axial) return this.moveTo([x, y]);
      this.moveTo(this.point.with(along, x));
      axial.goTo(axial.volume.indexAtLevel(y - 0.5));
    };
    pane.drags.crosshair = (start) => {
      aim(start);
      return { move: (_dx, _dy, point) => aim(point) };
    };
  }
}
