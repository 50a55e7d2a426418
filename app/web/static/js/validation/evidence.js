// The model against the site's own labels, and its findings by scanner and month.

import { attempt, load, toast } from "../actions.js";
import { api } from "../api.js";
import { confusionTable } from "../chart.js";
import { $, badge, button, el, fill, fillTable, onChoice, press } from "../dom.js";
import { count, labelName, LABELS } from "../words.js";
import { showDecisions } from "./decisions.js";
import { bindLaboratory } from "./laboratory.js";
import { scoreCell, scoreStat, share, stat } from "./scores.js";

const MEASURES = ["sensitivity", "specificity", "ppv", "npv"];
const KINDS = {
  independent: ["muted", "Labels from a laboratory, an import, or readers who had not seen the model's answer."],
  model_in_view: ["banner warn", "These labels were given with the model's answer in view, so its scores may be too high. They can't earn a name."],
};
const isAdmin = "admin" in $("about").dataset;

let report;
let kind = "independent";

async function showFigures() {
  const [asked, on] = [kind, report];
  if (on) on[asked] ??= await api("GET", "/evidence/model-in-view");
  if (asked !== kind || on !== report) return;
  press($("kind"), kind);
  if (!report) return;
  const { patients, scores, finding, classes, confusion } = report[kind];
  $("flow").closest(".table-wrap").hidden = kind !== "independent";
  [$("kind-words").className, $("kind-words").textContent] = KINDS[kind];
  fill(
    $("stats"),
    stat(patients.toLocaleString(), patients === 1 ? "patient" : "patients"),
    scoreStat(scores.ill_called_clear, "of the ill were found clear"),
    scoreStat(scores.healthy_called_clear, "of the healthy were found clear"),
    scoreStat(scores.differential_coverage, "of differentials hold the disease"),
    scoreStat(scores.differential_size, "names in a differential"),
  );
  const line = (name, own) => [name, ...[...MEASURES, "auc"].map((measure) => scoreCell(own[measure]))];
  const lines = Object.entries(classes).map(([label, own]) => line(labelName(label), own));
  const none = "No evidence of this kind yet. Load laboratory results, import cases, or run a reader study.";
  fillTable($("accuracy"), patients ? [line("Any disease (not clear)", finding), ...lines] : [], none);
  const truths = [...LABELS, "other"];
  const counts = truths.map((truth) => LABELS.map((label) => confusion[truth]?.[label] ?? 0));
  fill($("confusion"), confusionTable(counts, truths, LABELS, "the true label", "the model's likeliest label"));
  const known = Object.entries(scores).filter(([, score]) => score.value != null);
  fillTable($("scores"), known.map(([name, score]) => [report.score_names[name], scoreCell(score)]), "None yet.");
}

function showGroups() {
  const shown = ["ill_called_clear", "healthy_called_clear", "differential_coverage", "micro_f1"];
  const line = ([name, { patients, scores }]) => [
    report.source_names[name] ?? (name === "unnamed" ? "Not given" : name),
    patients.toLocaleString(),
    ...shown.map((score) => scoreCell(scores[score])),
  ];
  fillTable($("groups"), Object.entries(report.by).map(line), "No group to show yet.");
}

function showNotes() {
  const read = async () => {
    const { cases } = await api("POST", `/admin/evidence/reruns?${new URLSearchParams({ model: report.model })}`);
    toast(`${count(cases, "case")} will be read whenever no scan waits. Come back to this page later.`);
  };
  $("notes").hidden = !report.unanswered;
  fill(
    $("notes"),
    el(
      "p",
      { className: "banner row" },
      el("span", { className: "grow" }, `This model has not read ${count(report.unanswered, "labelled case")}.`),
      isAdmin && button("Read them", () => attempt(read), "small"),
    ),
  );
}

async function refresh() {
  const by = $("by").value;
  const fresh = await api("GET", `/evidence?by=${by}`);
  if (by !== $("by").value) return;
  report = fresh;
  $("about").textContent = `Model ${report.model}, on patients that it never learnt from. Each patient gives one answer. Ranges are 95% intervals.`;
  const step = ({ what, count, left_out }) => [el("span", { className: left_out ? "left-out" : "" }, what), `${left_out ? "−" : ""}${count.toLocaleString()}`];
  fillTable($("flow"), report.flow.map(step));
  showNotes();
  showGroups();
  showDecisions(report, isAdmin, () => load(refresh));
  await showFigures();
}

async function showDrift() {
  const rows = await api("GET", "/evidence/drift");
  const line = (row) => [
    [row.scanner === "unknown" ? "Not given" : row.scanner, row.imported && [" ", badge("Imported")]],
    el("span", { className: "when" }, row.month),
    row.cases.toLocaleString(),
    ...["clear", "unsure", "abnormal", "needs_review", "technical_doubt"].map((name) => share(row[name] / row.cases)),
  ];
  rows.sort((one, other) => one.imported - other.imported || one.scanner.localeCompare(other.scanner));
  fillTable($("drift"), rows.map(line), "No cases to show from the last 12 months.");
}

onChoice($("kind"), (chosen) => {
  kind = chosen;
  load(showFigures);
});
$("by").addEventListener("change", () => load(refresh));
bindLaboratory(() => load(refresh));
showFigures();
load(() => Promise.all([refresh(), showDrift()]));
