// The reader's feedback on a case. Each change is saved at once, and stays on the page if that fails.

import { attempt } from "../actions.js";
import { $, button, fill, onChoice, press } from "../dom.js";

const NONE = { answer_right: null, heatmap: null, comment: "", key_slices: [], outlines: [] };

export class Feedback {
  #case;
  #mine;
  #saved;
  #listeners = [];

  constructor(openCase) {
    this.#case = openCase;
    const stored = openCase.record.reading.my_feedback;
    this.#mine = this.#saved = Object.fromEntries(
      Object.entries(NONE).map(([name, none]) => [name, stored?.[name] ?? none]),
    );
    $("comment").value = this.#mine.comment;
    $("comment").addEventListener("change", () => this.change({}));
    const toggle = (name, value) => this.change({ [name]: this.#mine[name] === value ? null : value });
    onChoice($("answer-right"), (value) => toggle("answer_right", value === "true"));
    onChoice($("heatmap-verdict"), (value) => toggle("heatmap", value));
    addEventListener("beforeunload", (event) => this.unsaved && event.preventDefault());
    this.watch(() => {
      press($("answer-right"), String(this.#mine.answer_right));
      press($("heatmap-verdict"), this.#mine.heatmap);
    });
    openCase.watch(({ model_hidden }) => {
      for (const line of document.querySelectorAll(".about-model")) line.hidden = model_hidden;
    });
    $("feedback").hidden = false;
  }

  /** The slices that the reader picked as showing the finding. */
  get picks() {
    return this.#mine.key_slices;
  }

  get outlines() {
    return this.#mine.outlines;
  }

  get others() {
    return this.#case.record.reading.feedback;
  }

  get unsaved() {
    return this.#saved !== this.#mine || $("comment").value !== this.#mine.comment;
  }

  /** Call `listener()` now and after each change. */
  watch(listener) {
    this.#listeners.push(listener);
    listener();
  }

  async change(changes) {
    const mine = (this.#mine = { ...this.#mine, comment: $("comment").value, ...changes });
    for (const listener of this.#listeners) listener();
    fill($("feedback-state"), "Saving…");
    await attempt(() => this.#case.send("PUT", "/feedback", mine).then(() => (this.#saved = mine)));
    if (mine !== this.#mine) return;
    fill(
      $("feedback-state"),
      this.#saved === mine ? "Saved" : button("Not saved. Try again", () => this.change({}), "small danger"),
    );
  }
}
