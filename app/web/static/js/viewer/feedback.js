// The reader's feedback on a case. Only what changed is sent, so that a second tab erases nothing.
// Each change is saved at once, and stays on the page if that fails.

import { attempt } from "../actions.js";
import { $, button, fill, onChoice, press } from "../dom.js";

const NONE = { heatmap: null, comment: "", key_slices: [], outlines: [], patterns: [] };

/** `list` as it will be once the server has added and removed these. */
function changed(list, added = [], removed = []) {
  const named = new Set([...added, ...removed].map((one) => JSON.stringify(one)));
  return [...list.filter((one) => !named.has(JSON.stringify(one))), ...added];
}

const amended = (mine, change) => ({
  ...mine,
  heatmap: "heatmap" in change ? change.heatmap : mine.heatmap,
  key_slices: changed(mine.key_slices, change.pick, change.unpick).sort((a, b) => a - b),
  outlines: changed(mine.outlines, change.draw, change.erase),
  patterns: changed(mine.patterns, change.tick, change.untick),
});

export class Feedback {
  #case;
  #mine;
  #unsent = [];
  #savedComment = ""; // The saved comment that the text in the box began from.
  #saving = 0;
  #outcome = null; // Of the latest attempt to save: "saved" or "failed".
  #listeners = [];

  constructor(openCase) {
    this.#case = openCase;
    $("comment").value = "";
    $("comment").addEventListener("input", () => this.#showState());
    $("comment").addEventListener("change", () => this.#save());
    document.addEventListener("visibilitychange", () => document.hidden && this.#typed && this.#save());
    addEventListener("beforeunload", (event) => this.#unsaved && event.preventDefault());
    onChoice($("heatmap-opinion"), (value) => this.amend({ heatmap: this.#mine.heatmap === value ? null : value }));
    $("patterns").addEventListener("change", ({ target: { value, checked, dataset } }) =>
      this.amend(checked ? { tick: [value], untick: dataset.excludes?.split(" ") } : { untick: [value] }),
    );
    openCase.watch(({ model_hidden }) => {
      for (const line of document.querySelectorAll(".about-model")) line.hidden = model_hidden;
      if (!this.#typed) $("comment").value = this.#savedComment = this.#stored.comment;
      this.#show();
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

  /** Call `listener()` now and after each change. */
  watch(listener) {
    this.#listeners.push(listener);
    listener();
  }

  /** `change` has fields of PATCH /cases/ID/feedback. Resolves to whether it was saved. */
  amend(change) {
    this.#unsent.push(change);
    this.#show();
    return this.#save();
  }

  get #stored() {
    return this.#case.record.reading.my_feedback ?? NONE;
  }

  /** A text box turns each line ending into a line feed. */
  get #typed() {
    return $("comment").value !== this.#savedComment.replace(/\r\n?/g, "\n");
  }

  get #unsaved() {
    return this.#unsent.length > 0 || this.#typed;
  }

  async #save() {
    this.#saving++;
    this.#showState();
    const saved = await attempt(() => this.#case.inTurn((send) => this.#sendAll(send)));
    this.#saving--;
    this.#outcome = saved ? "saved" : "failed";
    this.#show();
    return Boolean(saved);
  }

  async #sendAll(send) {
    while (this.#unsent.length) {
      const change = { ...this.#unsent[0], slice_count: this.#case.record.slices.length };
      await send("PATCH", "/feedback", change).catch((error) => {
        // Sending it again would be refused again, and would hold up the changes after it.
        if (error.status === 409 || error.status === 422) this.#unsent.shift();
        throw error;
      });
      this.#unsent.shift();
    }
    if (this.#typed) {
      const comment = $("comment").value;
      await send("PATCH", "/feedback", { comment, comment_was: this.#savedComment });
      if ($("comment").value === comment) $("comment").value = this.#savedComment = this.#stored.comment;
      else this.#savedComment = comment;
    }
    return true;
  }

  #show() {
    this.#mine = this.#unsent.reduce(amended, this.#stored);
    press($("heatmap-opinion"), this.#mine.heatmap);
    for (const box of $("patterns").elements) box.checked = this.#mine.patterns.includes(box.value);
    this.#showState();
    for (const listener of this.#listeners) listener();
  }

  #showState() {
    const state = () => {
      if (this.#saving) return "Saving…";
      if (!this.#unsaved) return this.#outcome === "saved" && "Saved";
      if (this.#outcome !== "failed") return "Not saved yet";
      return button("Not saved. Try again", () => this.#save(), "small danger");
    };
    fill($("feedback-state"), state());
  }
}
