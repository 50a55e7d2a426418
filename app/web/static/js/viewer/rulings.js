// What only a senior may do: settle a disputed case, and record a confirmed diagnosis.

import { field, formDialog } from "../actions.js";
import { voteName } from "../case-words.js";
import { button, el, fill } from "../dom.js";
import { METHODS, methodName } from "../readers.js";
import { LABELS, when } from "../words.js";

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

const warning = (text) => el("p", { className: "banner warn" }, text);
const said = ({ reader, label, at }) => `${voteName(label)}, by ${reader ?? "an import"} on ${when(at)}`;
const confirmed = (confirmation) => `${said(confirmation)} (${methodName(confirmation.method)})`;

function beforeSettling({ reading: { votes, settlement } }) {
  const cast = votes.map(({ reader, label }) => `${reader}: ${voteName(label)}`);
  return [
    el("p", { className: "fine written" }, cast.join(" · ")),
    settlement && warning(`This replaces the settlement as ${said(settlement)}. Both stay in the history.`),
  ];
}

function beforeConfirming({ consensus, reading: { confirmation } }) {
  if (confirmation)
    return warning(`This replaces the confirmed diagnosis of ${confirmed(confirmation)}. Both stay in the history.`);
  const label = consensus.label ? `the final label ${voteName(consensus.label)}` : "a final label";
  return consensus.state === "final" && warning(`This case has ${label}. Another diagnosis replaces it.`);
}

/** A dialog whose call names the state that `describe(record)` showed. If that is refused, it shows the new one. */
function rulingDialog(openCase, { describe, fields, submit, ...words }) {
  const state = el("div", { className: "stack tight" });
  let shown;
  const show = () => fill(state, describe((shown = openCase.record)));
  show();
  return formDialog({ ...words, fields: [state, fields], submit: (values) => submit(values, shown.reading).finally(show) });
}

/** The buttons for the rulings that this user may make now. */
export function rulings(openCase, ballot) {
  const { can_settle, can_confirm, confirmation } = openCase.record.reading;
  const rule = (part, values) => openCase.send("PUT", part, { ...values, slices: ballot.pickedSlices });

  const settle = () =>
    rulingDialog(openCase, {
      title: "Settle this case",
      text: "Your label becomes final. The votes and your reason stay on record.",
      describe: beforeSettling,
      fields: [diagnosis(), field("Reason", el("textarea", { name: "reason", required: true, rows: 3 }))],
      confirm: "Settle",
      submit: (values, { revision }) => rule("/settlement", { ...values, revision }),
    });

  function confirm() {
    // A senior who has not voted can't see another's confirmation, and first learns of it from a refusal.
    const agreed = el("input", { type: "checkbox" });
    const replace = el("label", { className: "check", hidden: true }, agreed, "Replace the earlier diagnosis");
    const submit = (values, { revision, confirmation }) =>
      rule("/confirmation", { ...values, revision, replace: Boolean(confirmation) || agreed.checked }).catch((error) => {
        if (error.status === 409 && openCase.record.reading.revision === revision) replace.hidden = false;
        throw error;
      });
    return rulingDialog(openCase, {
      title: "Record a confirmed diagnosis",
      text: "It outranks the votes, which stay.",
      describe: beforeConfirming,
      fields: [
        diagnosis(),
        field("Confirmed by", select("method", Object.entries(METHODS))),
        field("Note", el("input", { name: "note" })),
        replace,
      ],
      confirm: "Record",
      submit,
    });
  }

  const withdraw = () =>
    rulingDialog(openCase, {
      title: "Withdraw the confirmed diagnosis?",
      text: "The votes then decide again.",
      describe: ({ reading }) => reading.confirmation && el("p", {}, `It is ${confirmed(reading.confirmation)}.`),
      confirm: "Withdraw",
      danger: true,
      submit: (_, { revision }) => openCase.send("DELETE", `/confirmation?revision=${revision}`),
    });

  return [
    can_settle && button("Settle the case", settle, "small primary"),
    can_confirm && button("Record a confirmed diagnosis", confirm, "small"),
    can_confirm && confirmation && button("Withdraw it", withdraw, "small danger"),
  ].filter(Boolean);
}
