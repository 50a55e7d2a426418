// The heatmap's controls. Whether it shows, and how strongly, carries over to the next case.

import { $, onChoice, press } from "../dom.js";
import { explained } from "../finding.js";
import { DISEASES } from "../words.js";
import { Heat } from "./heat.js";

export class HeatTools {
  label = null;
  #on = sessionStorage.getItem("heat-on") !== "false";
  #heat = null;
  #source = null;
  #redraw;

  constructor(openCase, redraw) {
    this.#redraw = redraw;
    $("heat-opacity").value = sessionStorage.getItem("heat-opacity") ?? $("heat-opacity").defaultValue;
    $("heat-on").addEventListener("click", () => this.toggle());
    onChoice($("heat-label"), (label) => this.#choose(label));
    for (const id of ["heat-method", "heat-opacity"]) $(id).addEventListener("input", () => this.#show(true));
    openCase.watch((record) => this.#follow(record));
  }

  get opacity() {
    return $("heat-opacity").valueAsNumber;
  }

  get caption() {
    return `${$("heat-method").selectedOptions[0].text} for ${this.label}`;
  }

  layer(index) {
    return this.#on && this.#heat ? this.#heat.layer(index, this.label, $("heat-method").value) : null;
  }

  toggle() {
    this.#show(!this.#on);
  }

  nextLabel() {
    this.#choose(DISEASES[(DISEASES.indexOf(this.label) + 1) % DISEASES.length]);
  }

  fade(steps) {
    $("heat-opacity").stepUp(steps);
    this.#show(true);
  }

  #choose(label) {
    this.label = label;
    this.#show(true);
  }

  #follow(record) {
    const source = JSON.stringify([record.model, record.model_hidden, record.probabilities]);
    if (source === this.#source) return;
    this.#source = source;
    this.#heat = record.model_hidden ? null : new Heat(record, this.#redraw);
    this.label = record.model_hidden ? null : explained(record);
    $("heat-tools").hidden = record.model_hidden;
    this.#show(this.#on);
  }

  #show(on) {
    this.#on = on;
    this.#heat?.forgetFailures();
    sessionStorage.setItem("heat-on", on);
    sessionStorage.setItem("heat-opacity", this.opacity);
    $("heat-on").setAttribute("aria-pressed", on);
    press($("heat-label"), this.label);
    this.#redraw();
  }
}
