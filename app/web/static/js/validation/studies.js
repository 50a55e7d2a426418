// The list of reader studies, the form that starts one, and a study's results.

import { ask, attempt, field, formDialog, load } from "../actions.js";
import { api } from "../api.js";
import { $, badge, button, el, fill, fillTable, onClick } from "../dom.js";
import { count, duration, when } from "../words.js";
import { scoreCell, scoreStat, stat } from "./scores.js";

const SETS = {
  imported: "Drawn from the imported cases",
  independent: "Drawn from the cases with independent evidence",
  labelled: "Drawn from all labelled cases",
  "": "A list of accession numbers or case ids",
};
const isAdmin = Boolean($("new-study"));

async function showResults(id) {
  const found = await api("GET", `/reader-studies/${id}`);
  const { all_readers: all, kappa } = found;
  $("results-name").textContent = `Results of ${found.name}`;
  if (isAdmin) $("download").href = `/admin/reader-studies/${id}/reads.csv`;
  const agreement = (value, words) => stat(value?.toFixed(2) ?? "–", words, `Fleiss' kappa on ${count(kappa.cases, "case")}`);
  fill(
    $("stats"),
    scoreStat(all.unaided.accuracy, "of reads were right unaided"),
    scoreStat(all.aided.accuracy, "were right with the model"),
    agreement(kappa.unaided, "agreement unaided"),
    agreement(kappa.aided, "agreement with the model in view"),
  );
  const both = (reader, text) => el("span", { className: "score" }, reader.finished ? `${text(reader.unaided)}, then ${text(reader.aided)}` : "–");
  const line = (reader) => [
    reader.name ? `${reader.pseudonym} (${reader.name})` : reader.pseudonym,
    scoreCell(reader.unaided.accuracy),
    scoreCell(reader.aided.accuracy),
    `${reader.finished} of ${found.cases}`,
    reader.put_right,
    reader.put_wrong,
    both(reader, (arm) => arm.mean_confidence.toFixed(1)),
    both(reader, (arm) => duration(arm.median_seconds)),
  ];
  fillTable($("by-reader"), found.by_reader.map(line), "Its cases have been deleted.");
  $("truth").textContent = [
    `Accuracy is measured on the ${count(found.with_truth, "case")} with a final label, of which ${found.independent_truth} had it without the model in view.`,
    all.seen_before > 0 && `In ${count(all.seen_before, "read")}, the reader had met the patient before.`,
    "Ranges are 95% intervals.",
  ].filter(Boolean).join(" ");
  $("results").hidden = false;
  $("results").focus();
}

async function close({ id, name }) {
  const text = "Its readers can give no more reads. The reads so far are kept.";
  const submit = () => api("POST", `/admin/reader-studies/${id}/close`);
  if (await ask({ title: `Close ${name}?`, text, confirm: "Close the study", danger: true, submit })) await load(list);
}

function card(study, reading) {
  const { id, name, cases, readers, finished, my_finished: mine, closed_at } = study;
  const progress = `${count(cases, "case")}, ${count(readers, "reader")}, ${finished} of ${cases * readers} read. Started ${when(study.created_at)}.`;
  return el(
    "article",
    { className: "card row study-card" },
    el("div", { className: "grow" }, el("h2", { className: "written" }, name, " ", badge(closed_at ? "Closed" : "Open", closed_at ? "" : "info")), el("p", { className: "muted" }, progress)),
    mine != null && el("a", { className: "button primary", href: `/ui/reader-studies/${id}` }, mine ? `Go on (${cases - mine} left)` : "Start reading"),
    $("results") && !reading && button("Results", () => attempt(() => showResults(id))),
    isAdmin && !closed_at && button("Close", () => close(study), "danger"),
  );
}

async function list() {
  const studies = await api("GET", "/reader-studies");
  const reading = studies.some((study) => study.my_finished != null);
  fill($("studies"), studies.length ? studies.map((study) => card(study, reading)) : el("p", { className: "card muted" }, "No study yet."));
}

async function startStudy() {
  const accounts = await api("GET", "/admin/reader-studies/readers");
  const boxes = accounts.map((name) => el("input", { type: "checkbox", value: name }));
  const set = el("select", { name: "draw_from" }, Object.entries(SETS).map(([value, text]) => el("option", { value }, text)));
  const most = field("How many, at most", el("input", { name: "most", type: "number", min: 1, max: 2000, value: 50, required: true }));
  const listed = field("One on each line", el("textarea", { name: "cases", rows: 4 }));
  (set.onchange = () => ([most.hidden, listed.hidden] = [!set.value, Boolean(set.value)]))();
  const choices = boxes.map((box) => el("label", { className: "check" }, box, box.value));
  const fields = [
    field("Name, which the readers see", el("input", { name: "name", required: true, maxLength: 100 })),
    field("Cases", set),
    most,
    listed,
    el("fieldset", {}, el("legend", {}, "Readers"), el("div", { className: "choose-readers" }, choices.length ? choices : "Add readers' accounts first.")),
  ];
  const submit = ({ name, draw_from, most, cases }) => {
    const readers = boxes.filter((box) => box.checked).map((box) => box.value);
    if (!readers.length) throw new Error("Choose at least one reader.");
    const lines = cases.split("\n").filter((line) => line.trim());
    return api("POST", "/admin/reader-studies", { name, readers, ...(draw_from ? { draw_from, most: Number(most) } : { cases: lines }) });
  };
  if (await formDialog({ title: "New reader study", fields, confirm: "Start the study", submit })) await load(list);
}

onClick($("new-study"), () => attempt(startStudy));
load(list);
