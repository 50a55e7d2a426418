// What the readers made of a case, as far as the server lets this user see it.

import { consensusBadges, sliceNumbers, voteName } from "./case-words.js";
import { badge, el, labelBadge } from "./dom.js";
import { count, when } from "./words.js";

export const METHODS = { pcr: "PCR", culture: "Culture", histology: "Histology", other: "Another test" };

export const methodName = (method) => METHODS[method] ?? "Imported label";

const MEANINGS = {
  pending: "Two readers who agree settle the label.",
  needs_senior: "The first two readers differ. A senior who has not voted decides.",
  disputed: "The votes give no majority. The case stays out of training until a senior settles it.",
};

const note = (...parts) =>
  parts.some(Boolean) && el("p", { className: "fine" }, parts.filter(Boolean).join(" · "));
const written = (text) => text && el("p", { className: "written" }, text);
const entry = (title, label, ...rest) =>
  el(
    "li",
    {},
    el("div", { className: "row" }, el("span", { className: "grow written" }, title), label),
    rest,
  );

function vote({ reader, role, label, slices, counts, saw_model, at }) {
  const passed = label === "pass";
  const who = [reader, " ", el("span", { className: "fine" }, role)];
  const details = [
    slices?.length > 0 && sliceNumbers(slices),
    !counts && !passed && "kept as an opinion",
    !saw_model && "model unseen",
  ];
  return entry(who, passed ? badge("Passed") : labelBadge(label), note(when(at), ...details));
}

function remarks({ reader, answer_right, heatmap, comment, key_slices, outlines }) {
  const opinions = [
    answer_right != null && `answer ${answer_right ? "right" : "wrong"}`,
    heatmap && `heatmap ${heatmap}`,
    key_slices.length > 0 && `picked ${sliceNumbers(key_slices)}`,
    outlines.length > 0 &&
      `${count(outlines.length, "outline")} on ${sliceNumbers([...new Set(outlines.map(({ slice }) => slice))])}`,
  ];
  return (
    (comment || opinions.some(Boolean)) &&
    entry(`Feedback from ${reader}`, null, note(...opinions), written(comment))
  );
}

function earlierRuling({ kind, reader, label, method, reason, at }) {
  const act = kind === "settlement" ? `settled as ${voteName(label)}` : `confirmed ${voteName(label)} (${methodName(method)})`;
  return { at, text: `${reader ?? "An import"} ${act}, ${when(at)}${reason && `: ${reason}`}` };
}

/** Open at first where a ruling was replaced or withdrawn, since that changed the final label. */
function history({ history: votes, earlier_rulings }) {
  const lines = [
    ...votes.map(({ reader, label, at }) => ({ at, text: `${reader}: ${voteName(label)}, ${when(at)}` })),
    ...earlier_rulings.map(earlierRuling),
  ].sort((a, b) => new Date(a.at) - new Date(b.at));
  return (
    lines.length > 0 &&
    el(
      "details",
      { className: "fine", id: "history", open: earlier_rulings.length > 0 },
      el("summary", {}, "History: replaced or withdrawn"),
      el(
        "ul",
        { className: "plain written" },
        lines.map(({ text }) => el("li", {}, text)),
      ),
    )
  );
}

function settlementTitle({ settlement, confirmation }) {
  if (settlement.decides) return "Settled";
  return `No longer in force: a settlement, overtaken by ${confirmation ? "the confirmed diagnosis" : "the votes"}`;
}

const ticked = (patterns) =>
  patterns.length > 0 &&
  entry(
    `Patterns: ${patterns.map(({ name, readers }) => `${name} (${readers.join(", ")})`).join("; ")}`,
    null,
  );

/** `brief` keeps to what decided the label, and the patterns, for the report. */
export function readers({ consensus, reading }, { brief = false } = {}) {
  const { confirmation, settlement } = reading;
  const votes = reading.votes.filter(({ counts }) => counts || !brief);
  const leftOut = reading.votes.length - votes.length;
  const entries = [
    confirmation &&
      entry(
        `Confirmed: ${methodName(confirmation.method)}`,
        labelBadge(confirmation.label),
        note(confirmation.reader, when(confirmation.at), "outranks the votes"),
        written(confirmation.note),
      ),
    settlement &&
      entry(
        settlementTitle(reading),
        labelBadge(settlement.label),
        note(settlement.reader, when(settlement.at)),
        written(settlement.reason),
      ),
    ...votes.map(vote),
    ticked(reading.patterns),
    ...(brief ? [] : reading.feedback.map(remarks)),
  ].filter(Boolean);
  const independent = "The others' votes and comments show once you have voted.";
  return [
    el("div", { className: "row", id: "consensus" }, consensusBadges(consensus)),
    note(reading.others_hidden ? independent : MEANINGS[consensus.state]),
    entries.length > 0 && el("ul", { className: "plain stack tight" }, entries),
    note(leftOut > 0 && `Not shown: ${count(leftOut, "later opinion or pass", "later opinions or passes")}.`),
    !brief && history(reading),
  ];
}
