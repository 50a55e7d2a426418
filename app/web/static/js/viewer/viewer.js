// The images of a case: joins the panes, the strip and the overlays, and says which slice shows.

import { $ } from "../dom.js";
import { hasOpacities } from "../opacities.js";
import { AxialPane } from "./axial.js";
import { Comparison } from "./comparison.js";
import { Display } from "./display.js";
import { HeatTools } from "./heat-tools.js";
import { Outlines } from "./outlines.js";
import { Planes } from "./planes.js";
import { Strip } from "./strip.js";

export class Viewer {
  #case;
  #feedback;
  #axial;
  #lesion = null;

  /** `openCase` has `record` and `watch`. Without `feedback` there are no picks and no outlines of readers. */
  constructor(openCase, feedback = null) {
    [this.#case, this.#feedback] = [openCase, feedback];
    const { record } = openCase;
    const redraw = () => this.#redraw();
    this.display = new Display(record, redraw);
    const axial = (this.#axial = new AxialPane("", this.display));
    axial.open(record, () => this.planes.name !== "axial" && this.planes.redraw());
    this.viewport = axial.viewport;
    this.planes = new Planes(axial, this.display, () => this.comparison.close());
    this.comparison = new Comparison(openCase, axial, this.display, () => this.planes.show("axial"));
    this.heat = new HeatTools(openCase, redraw);
    axial.extras = () => this.#extras();
    axial.drawn = () => this.display.markPreset(this.slice.units, this.viewport.window);
    axial.markers.push(() => this.#lesionMark());
    if (feedback) this.#addOutlines(feedback);
    this.#addStrip();

    const tool = (name) => $("tool").querySelector(`[value=${name}]`);
    tool("outline").hidden = !feedback;
    if (!record.slices.some(({ spacing }) => spacing))
      Object.assign(tool("ruler"), { disabled: true, title: "The files do not give the size of a pixel." });
    $("reset").addEventListener("click", () => this.reset());
    $("opacities-on").addEventListener("click", () => this.#retryOpacities());
    openCase.watch((record) => {
      if (record.result_id !== axial.volume.record.result_id) this.#lesion = null;
      axial.volume.follow(record);
      $("opacities-on").hidden = !hasOpacities(record);
      redraw();
    });
    this.goTo(record.key_slices?.[0] ?? record.slices.length >> 1);
  }

  get index() {
    return this.#axial.index;
  }

  get slice() {
    return this.#case.record.slices[this.index];
  }

  /** Call `listener(index)` now and at each move. */
  watch(listener) {
    this.#axial.watch(listener);
    listener(this.index);
  }

  goTo(index) {
    this.#axial.goTo(index);
  }

  /** To the next key slice in that direction, or the next that the reader picked, round and round. */
  stepKey(direction) {
    const marked = [...(this.#case.record.key_slices ?? []), ...this.#picks].sort((a, b) => direction * (a - b));
    this.goTo(marked.find((index) => direction * (index - this.index) > 0) ?? marked[0] ?? this.index);
  }

  showLesion(lesion) {
    this.#lesion = lesion;
    this.goTo(lesion.slice);
    this.planes.moveTo([lesion.x, lesion.y]);
    this.viewport.reveal([lesion.x, lesion.y], this.slice);
    $("panes").scrollIntoView({ block: "nearest" });
  }

  toggleOpacities() {
    this.display.toggleOpacities();
    this.#retryOpacities();
  }

  zoomBy(factor) {
    for (const pane of this.#shownPanes) pane.viewport.zoomBy(factor);
  }

  /** The last ruler line while that tool is chosen, and else the reader's last outline. */
  removeLast() {
    if (this.display.tool !== "ruler") return this.outlines?.removeLast();
    const pane = this.#shownPanes.find(({ canvas }) => canvas === document.activeElement) ?? this.planes.large;
    pane.ruler.removeLast(pane.place);
    pane.redraw();
  }

  reset() {
    this.#lesion = null;
    this.display.resetWindow();
    this.comparison.reset();
    for (const pane of this.#panes) pane.reset();
  }

  get #picks() {
    return this.#feedback?.picks ?? [];
  }

  get #panes() {
    return [...this.planes.panes, this.comparison.pane];
  }

  get #shownPanes() {
    return this.#panes.filter(({ element }) => !element.hidden);
  }

  #redraw() {
    for (const pane of this.#panes) pane.redraw();
  }

  #retryOpacities() {
    for (const { volume } of [this.#axial, this.comparison.pane]) volume?.forgetFailures();
  }

  #addOutlines(feedback) {
    const axial = this.#axial;
    this.outlines = new Outlines(feedback, this);
    axial.drags.outline = (start) => this.outlines.start(start);
    axial.markers.push(() => this.outlines.on(this.index).map((outline) => ({ ...outline, lines: [outline.points] })));
    feedback.watch(() => axial.redraw());
  }

  #addStrip() {
    const strip = new Strip($("strip"), (index) => this.goTo(index));
    for (const source of [this.#case, this.#feedback]) source?.watch(() => strip.show(this.#case.record, this.#picks));
    this.#axial.watch((index) => strip.point(index));
    $("strip").hidden = this.#case.record.slices.length === 1;
  }

  #lesionMark() {
    const lesion = this.#lesion;
    return lesion?.slice === this.index ? [{ ring: [lesion.x + 0.5, lesion.y + 0.5] }] : [];
  }

  #extras() {
    const heat = this.heat.layer(this.index);
    return {
      title: this.comparison.ownTitle,
      heat: heat?.picture && heat,
      opacity: this.heat.opacity,
      status: this.#heatStatus(heat),
      notes: [
        this.#picks.includes(this.index) && "Picked by you",
        this.#lesion?.slice === this.index && "The ring marks the lesion",
        heat?.picture && this.heat.caption + (heat.cold ? ": no heat here" : ""),
      ],
    };
  }

  /** A missing heatmap must never pass for a clear lung. */
  #heatStatus(heat) {
    if (heat?.error) return `No heatmap. ${heat.error.message}`;
    return heat?.waiting ? `Waiting for ${this.heat.caption}…` : null;
  }
}
