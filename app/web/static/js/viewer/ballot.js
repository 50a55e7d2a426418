// Voting, and the slices that a vote for a disease names.

import { attempt } from "../actions.js";
import { sliceNumbers, voteName } from "../case-words.js";
import { $, button, el, fill, onChoice, press } from "../dom.js";
import { DISEASES, labelName, LABELS } from "../words.js";

export const VOTE_KEYS = {
  ...Object.fromEntries([...LABELS, "other"].map((label, at) => [at + 1, label])),
  0: "pass",
};

const CHOICES = Object.entries(VOTE_KEYS).sort(([a], [b]) => (Number(a) || 9) - (Number(b) || 9));

export class Ballot {
  #case;
  #feedback;
  #viewer;

  constructor(openCase, feedback, viewer) {
    [this.#case, this.#feedback, this.#viewer] = [openCase, feedback, viewer];
    const choice = ([key, label]) =>
      el(
        "button",
        { type: "button", value: label, title: labelName(label), "data-label": label },
        el("kbd", {}, key),
        voteName(label),
      );
    fill($("vote"), CHOICES.map(choice));
    onChoice($("vote"), (label) => this.vote(label));
    for (const source of [feedback, viewer]) source.watch(() => this.#listPicks());
    openCase.watch((record) => this.#show(record));
    $("ballot").hidden = false;
  }

  /** What a vote or a ruling for `label` names. Left out, the server takes the model's key slices if it agrees. */
  slicesFor(label) {
    if (!DISEASES.includes(label)) return undefined;
    if (this.#case.record.slices.length === 1) return [0];
    return this.#feedback.picks.length ? this.#feedback.picks : undefined;
  }

  vote(label, slices = this.slicesFor(label)) {
    if (this.#case.record.reading.can_vote) attempt(() => this.#case.send("PUT", "/vote", { label, slices }));
  }

  async togglePick() {
    if ($("picks").hidden) return;
    const [{ index }, { picks }] = [this.#viewer, this.#feedback];
    const toggled = picks.includes(index)
      ? picks.filter((pick) => pick !== index)
      : [...picks, index].sort((a, b) => a - b);
    await this.#feedback.change({ key_slices: toggled });
    await this.#case.settled();
    const label = this.#case.record.reading.my_vote?.label;
    if (DISEASES.includes(label)) this.vote(label, this.#feedback.picks);
  }

  #listPicks() {
    const { picks } = this.#feedback;
    $("picks").hidden = this.#case.record.slices.length === 1;
    const text = picks.includes(this.#viewer.index) ? "Unpick this slice" : "Pick this slice";
    const links = picks.map((index) =>
      el(
        "button",
        {
          className: "small pick",
          "aria-label": `Go to slice ${index + 1}`,
          onclick: () => this.#viewer.goTo(index),
        },
        index + 1,
      ),
    );
    fill(
      $("picks"),
      button([text, el("kbd", {}, "S")], () => this.togglePick(), "small"),
      links,
    );
  }

  #show({ reading, slices }) {
    const mine = reading.my_vote;
    press($("vote"), mine?.label);
    $("vote").hidden = $("next-unread").hidden = !reading.can_vote;
    const unplaced = DISEASES.includes(mine?.label) && !mine.slices?.length;
    $("vote-note").className = unplaced || reading.updated ? "banner warn" : "fine";
    $("vote-note").textContent = (() => {
      if (!reading.can_vote)
        return "An admin sees every vote, and so casts none. To vote, sign in as a junior or a senior.";
      if (reading.updated)
        return "This case has a new result since you voted. Look again, then repeat or change your vote.";
      if (unplaced) return `You voted ${mine.label}. Now pick the slices that show it.`;
      if (mine?.label === "pass") return "You passed. You can still vote.";
      if (mine)
        return `You voted ${voteName(mine.label)}${mine.slices?.length ? `, on ${sliceNumbers(mine.slices)}` : ""}.`;
      return slices.length > 1
        ? "A vote for a disease names the slices you pick, or else the model's key slices if you agree with it."
        : "";
    })();
  }
}
