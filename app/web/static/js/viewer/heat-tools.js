// The heatmap's controls. Whether it shows, and how strongly, carries over to the next case.

import { $, onChoice, press } from "../dom.js";
import { explained } from "../finding.js";
import { DISEASES, labelName } from "../words.js";
import { Heat } from "./heat.js";

export class HeatTools {
  #on = sessionStorage.getItem("heat-on") !== "false";
  #method = "gradcam";
  #heat = null;
  #source = null;
  #redraw;

  constructor(openCase, redraw) {
    this.#redraw = redraw;
    $("heat-opacity").value = sessionStorage.getItem("heat-opacity") ?? $("heat-opacity").defaultValue;
    $("heat-on").addEventListener("click", () => this.toggle());
    $("heat-label").addEventListener("input", () => this.#turnOn());
    $("heat-opacity").addEventListener("input", () => this.#show(true));
    onChoice($("heat-method"), (method) => {
      this.#method = method;
      this.#turnOn();
    });
    openCase.watch((record) => this.#follow(record));
  }

  get opacity() {
    return $("heat-opacity").valueAsNumber;
  }

  get caption() {
    const method = $("heat-method").querySelector("[aria-pressed=true]").textContent;
    return `${method} for ${labelName($("heat-label").value)}`;
  }

  layer(index) {
    return this.#on && this.#heat ? this.#heat.layer(index, $("heat-label").value, this.#method) : null;
  }

  toggle() {
    if (this.#on) this.#show(false);
    else this.#turnOn();
  }

  nextLabel() {
    $("heat-label").value = DISEASES[(DISEASES.indexOf($("heat-label").value) + 1) % DISEASES.length];
    this.#turnOn();
  }

  fade(steps) {
    $("heat-opacity").stepUp(steps);
    this.#show(true);
  }

  #follow(record) {
    const source = JSON.stringify([record.result_id, record.model_hidden]);
    if (source === this.#source) return;
    this.#source = source;
    this.#heat = record.model_hidden ? null : new Heat(record, this.#redraw);
    if (!record.model_hidden) $("heat-label").value = explained(record);
    $("heat-tools").hidden = record.model_hidden;
    this.#show(this.#on);
  }

  #turnOn() {
    if (!this.opacity) $("heat-opacity").value = $("heat-opacity").defaultValue;
    this.#show(true);
  }

  /** Heat that is faded to nothing is off, or a grey lung would pass for one without heat. */
  #show(on) {
    this.#on = on && this.opacity > 0;
    this.#heat?.forgetFailures();
    sessionStorage.setItem("heat-on", this.#on);
    sessionStorage.setItem("heat-opacity", this.opacity);
    $("heat-on").setAttribute("aria-pressed", this.#on);
    $("heat-on").textContent = this.#on ? "Heatmap on" : "Heatmap off";
    press($("heat-method"), this.#method);
    this.#redraw();
  }
}
