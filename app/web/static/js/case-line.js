// A case in a list, worded alike on the worklist and on the upload page.

import { findingTone, patientName, shortId } from "./case-words.js";
import { badge, el } from "./dom.js";
import { sentence } from "./words.js";

const REASONS = {
  low_confidence: "Low confidence",
  members_disagree: "Networks disagree",
  unfamiliar: "Unlike the training data",
  other_disease: "May be another disease",
  partial_lungs: "Only part of the lungs",
};

export const secondLine = (...parts) =>
  el(
    "div",
    { className: "fine parts" },
    parts.filter(Boolean).map((part, at) => [at > 0 && " · ", el("span", {}, part)]),
  );

export function patientCell(item) {
  const name = patientName(item);
  const link = el("a", { className: "open", href: `/ui/cases/${item.id}` }, name);
  const others = [item.patient_id, item.reference, item.file_name].filter((text) => text && text !== name);
  return [
    el("div", { className: "row" }, link, item.synthetic && badge("Synthetic")),
    secondLine(...others, `Case ${shortId(item.id)}`),
  ];
}

/** The finding and the extent, then what it could be. */
export function findingCell({ model_hidden, finding, headline, impression, answer_from }) {
  if (model_hidden) return el("span", { className: "muted" }, "Vote to see");
  return [
    el("div", { className: `headline ${findingTone(finding)}` }, headline),
    impression && el("div", { className: "impression" }, impression),
    answer_from && el("a", { className: "fine", href: `/ui/cases/${answer_from}` }, "In another series"),
  ];
}

export function reviewCell({ needs_review, review_reasons }) {
  const reason = ({ code, reason }) => el("span", { title: reason }, REASONS[code] ?? sentence(code));
  return needs_review && el("div", { className: "reasons" }, badge("Needs review", "warn"), review_reasons.map(reason));
}
