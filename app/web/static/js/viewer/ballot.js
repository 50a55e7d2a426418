// Voting, and the slices that a vote for a disease names.

import { ask, attempt } from "../actions.js";
import { sliceNumbers, voteName } from "../case-words.js";
import { $, button, el, fill, onChoice, press } from "../dom.js";
import { LABELS } from "../words.js";

export const VOTE_KEYS = {
  ...Object.fromEntries([...LABELS, "other"].map((label, at) => [at + 1, label])),
  0: "pass",
};

const CHOICES = Object.entries(VOTE_KEYS).sort(([a], [b]) => (Number(a) || 9) - (Number(b) || 9));

function askToUndo({ consensus }, label) {
  const final = consensus.label ? `the final label ${voteName(consensus.label)}` : "a final label";
  const change = label === "pass" ? "A pass withdraws your vote" : `You are changing your vote to ${voteName(label)}`;
  return ask({
    title: "Undo the final label?",
    text: `This case has ${final}. ${change}, and that undoes it.`,
    confirm: label === "pass" ? "Pass anyway" : "Change my vote",
    danger: true,
  });
}

export class Ballot {
  #case;
  #feedback;
  #viewer;

  constructor(openCase, feedback, viewer) {
    [this.#case, this.#feedback, this.#viewer] = [openCase, feedback, viewer];
    const choice = ([key, label]) =>
      el(
        "button",
        { type: "button", value: label, "data-label": label },
        el("kbd", {}, key),
        voteName(label),
      );
    fill($("vote"), CHOICES.map(choice));
    onChoice($("vote"), (label) => this.vote(label));
    for (const source of [feedback, viewer]) source.watch(() => this.#listPicks());
    openCase.watch((record) => this.#show(record));
    $("ballot").hidden = false;
  }

  /** What a vote or a ruling sends as its slices. The server decides which of them teach. */
  get pickedSlices() {
    return this.#feedback.picks.length ? this.#feedback.picks : undefined;
  }

  vote(label) {
    if (!this.#case.record.reading.can_vote) return;
    attempt(() => this.#case.inTurn((send) => this.#cast(send, label, this.pickedSlices)));
  }

  togglePick() {
    if ($("picks").hidden) return;
    const { index } = this.#viewer;
    this.#feedback.amend({ [this.#feedback.picks.includes(index) ? "unpick" : "pick"]: [index] });
    const nameInVote = (send) => {
      const mine = this.#case.record.reading.my_vote;
      return mine?.takes_slices && this.#cast(send, mine.label, this.#feedback.picks);
    };
    attempt(() => this.#case.inTurn(nameInVote));
  }

  /** Other readers' votes may come at any time. Only a new result, or a vote from another tab, stops this one. */
  async #cast(send, label, slices, tries = 3) {
    const shown = this.#case.record;
    if (shown.reading.undoing_votes.includes(label) && !(await askToUndo(shown, label))) return;
    try {
      await send("PUT", "/vote", { label, slices, revision: shown.reading.revision });
    } catch (error) {
      const { result_id, reading } = this.#case.record;
      const same = result_id === shown.result_id && reading.my_vote?.label === shown.reading.my_vote?.label;
      if (error.status !== 409 || !same || tries === 1) throw error;
      await this.#cast(send, label, slices, tries - 1);
    }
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
    const unplaced = mine?.takes_slices && !mine.slices.length;
    $("vote-note").className = unplaced || reading.updated ? "banner warn" : "fine";
    $("vote-note").textContent = (() => {
      if (!reading.can_vote)
        return "An admin sees every vote, and so casts none. To vote, sign in as a junior or a senior.";
      if (reading.updated)
        return "This case has a new result since you voted. Look again, then repeat or change your vote.";
      if (unplaced) return `You voted ${voteName(mine.label)}. Now pick the slices that show it.`;
      if (mine?.label === "pass") return "You passed. You can still vote.";
      if (mine)
        return `You voted ${voteName(mine.label)}${mine.slices?.length ? `, on ${sliceNumbers(mine.slices)}` : ""}.`;
      return slices.length > 1
        ? "Pick the slices that show the disease. If you agree with the model, its key slices will do."
        : "";
    })();
  }
}
