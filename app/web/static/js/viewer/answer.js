// The panel beside the image: the model's answer, and the patient's other scans.

import { attempt, toast } from "../actions.js";
import { $, button, el, fill, press } from "../dom.js";
import { classifier, extentTable, hiddenAnswer, lead, lesionCells, review, volumes } from "../finding.js";
import { priorList, priorName, priorPlot } from "../priors.js";
import { rerun } from "./actions/rerun.js";

/** A site on plain HTTP has no `navigator.clipboard`. */
async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  const write = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", write);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", write);
  if (!copied) throw new Error("The browser did not copy it. Select the text and copy it yourself.");
}

function summary({ summary }) {
  const copyIt = () => attempt(() => copy(summary).then(() => toast("The summary is copied.")));
  return (
    summary && [
      el("div", { className: "row" }, el("h3", { className: "grow" }, "Summary"), button("Copy", copyIt, "small")),
      el("p", { id: "summary" }, summary),
    ]
  );
}

function lesions({ lesions }, viewer) {
  const entry = (lesion) => button(lesionCells(lesion), () => viewer.showLesion(lesion), "small");
  return (
    lesions?.length > 0 && [
      el("h3", {}, "Largest lesions"),
      el("div", { className: "lesions", id: "lesions" }, lesions.map(entry)),
    ]
  );
}

function offerToMeasure(openCase) {
  const measure = () => attempt(async () => toast(await rerun(openCase)));
  return el("p", {}, button("Run again to outline and measure it", measure, "small"));
}

/** Call `show` only when its part of the record changes. Each saved comment brings the whole record again. */
function whenChanged(openCase, part, show) {
  let shown;
  openCase.watch((record) => {
    const now = JSON.stringify(part(record));
    if (now !== shown) show(record);
    shown = now;
  });
}

export function showAnswer(openCase, viewer) {
  const part = ({ result_id, summary, review_reasons, headline }) => [result_id, summary, review_reasons, headline];
  whenChanged(openCase, part, (record) => {
    if (record.model_hidden) return fill($("finding"), hiddenAnswer());
    fill(
      $("finding"),
      lead(record),
      !record.finding && record.id && offerToMeasure(openCase),
      record.comparison && el("p", { className: "comparison" }, record.comparison),
      review(record),
      extentTable(record),
      volumes(record),
      lesions(record, viewer),
      summary(record),
      classifier(record, !record.finding),
    );
  });
}

export function showPriors(openCase, { comparison }) {
  const title = (prior) => el("a", { href: `/ui/cases/${prior.id}` }, priorName(prior));
  const action = (prior) =>
    el(
      "button",
      { type: "button", className: "small", value: prior.id, onclick: () => comparison.toggle(prior.id) },
      "Side by side",
    );
  const markOpen = () => press($("priors"), comparison.priorId);
  whenChanged(
    openCase,
    ({ priors, result_id }) => [priors, result_id],
    (record) => {
      $("priors").hidden = !record.priors.length;
      fill($("priors"), el("h2", {}, "Earlier scans"), priorPlot(record), priorList(record, { title, action }));
      markOpen();
    },
  );
  comparison.watch(markOpen);
}
