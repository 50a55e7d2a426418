// What only a senior may do: settle a disputed case, and record a confirmed diagnosis.

import { ask, attempt, field, formDialog } from "../actions.js";
import { voteName } from "../case-words.js";
import { button, el } from "../dom.js";
import { METHODS } from "../readers.js";
import { LABELS } from "../words.js";

function select(name, choices) {
  const options = choices.map(([value, text]) => el("option", { value }, text));
  return el("select", { name, required: true }, el("option", { value: "" }, "Choose…"), options);
}

const diagnosis = () =>
  field(
    "Diagnosis",
    select(
      "label",
      [...LABELS, "other"].map((label) => [label, voteName(label)]),
    ),
  );

/** The buttons for the rulings that this user may make now. */
export function rulings(openCase, ballot) {
  const { can_settle, can_confirm, confirmation } = openCase.record.reading;
  const rule = (part) => (values) =>
    openCase.send("PUT", part, { ...values, slices: ballot.slicesFor(values.label) });

  const settle = () =>
    formDialog({
      title: "Settle this case",
      text: "Your label becomes final. The votes and your reason stay on record.",
      fields: [diagnosis(), field("Reason", el("textarea", { name: "reason", required: true, rows: 3 }))],
      confirm: "Settle",
      submit: rule("/settlement"),
    });

  const confirm = () =>
    formDialog({
      title: "Record a confirmed diagnosis",
      text: "It outranks the votes, which stay.",
      fields: [
        diagnosis(),
        field("Confirmed by", select("method", Object.entries(METHODS))),
        field("Note", el("input", { name: "note" })),
      ],
      confirm: "Record",
      submit: rule("/confirmation"),
    });

  async function withdraw() {
    const question = {
      title: "Withdraw the confirmed diagnosis?",
      text: "The votes then decide again.",
      confirm: "Withdraw",
      danger: true,
    };
    if (await ask(question)) await attempt(() => openCase.send("DELETE", "/confirmation"));
  }

  return [
    can_settle && button("Settle the case", settle, "small primary"),
    can_confirm && button("Record a confirmed diagnosis", confirm, "small"),
    can_confirm && confirmation && button("Withdraw it", withdraw, "small danger"),
  ].filter(Boolean);
}
