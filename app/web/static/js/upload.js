// The upload page. The upload that it follows is named in the address, so a reload or a new tab finds it again.

import { attempt, load } from "./actions.js";
import { api, pause } from "./api.js";
import { findingCell, patientCell, reviewCell } from "./case-line.js";
import { $, badge, el, fill, fillTable, onClick } from "./dom.js";
import { chosenFiles } from "./dropped.js";
import { onDrop, send } from "./sending.js";
import { count, when } from "./words.js";

const LISTED = 200;
const PAGE = 20;
const CASES_IN_A_ROW = 3;
const STATES = {
  queued: ["Waiting", "info"],
  running: ["Reading", "info"],
  done: ["Read", "good"],
  failed: ["Not read", "bad"],
};

const followed = () => location.hash.match(/^#(\w+)$/)?.[1];
const unfinished = ({ status }) => status === "queued" || status === "running";
const answer = (item) => el("div", {}, findingCell(item), reviewCell(item));

function showProgress({ status, progress, detail }) {
  const { done, total } = progress;
  const title =
    status === "queued"
      ? "Waiting for a worker"
      : total
        ? `Reading: ${done} of ${count(total, "slice")}`
        : "Sorting the files";
  const bar = el("progress", { "aria-label": "Reading", ...(total && { max: total, value: done }) });
  const advice = el(
    "p",
    { className: "fine" },
    "The files are stored. If you close this tab, the cases still come to the worklist.",
  );
  const reason = detail && el("p", { className: "banner warn" }, detail);
  fill($("outcome"), el("div", { className: "stack tight" }, el("h2", {}, title), bar, reason, advice));
}

function caseLine(item) {
  const link = el("a", { className: "written", href: `/ui/cases/${item.id}` }, item.slices[0].file);
  const length = el("div", { className: "fine" }, count(item.slices.length, "slice"));
  return el("li", { className: "case-line" }, el("div", {}, link, length), answer(item));
}

/** One entry for each reason, since a study's 300 coronal slices are all skipped for the same one. */
function skippedList(skipped) {
  const names = new Map(skipped.map(({ reason }) => [reason, []]));
  for (const { reason, file } of skipped) names.get(reason).push(file);
  const entry = ([reason, files]) => {
    const list = el("p", { className: "fine written" }, files.join(", "));
    const folded =
      files.length > 5 &&
      el("details", {}, el("summary", { className: "fine" }, count(files.length, "file")), list);
    return el("li", { className: "banner warn" }, el("p", {}, reason), folded || list);
  };
  const entries = el("ul", { className: "plain stack tight", id: "skipped" }, [...names].map(entry));
  return el(
    "div",
    { className: "stack tight" },
    el("h3", {}, `${count(skipped.length, "file")} skipped`),
    entries,
  );
}

function showOutcome({ cases, skipped, detail }) {
  fill(
    $("outcome"),
    el(
      "h2",
      { role: "status" },
      cases.length ? `${count(cases.length, "case")} read` : "Nothing could be diagnosed",
    ),
    !cases.length && !skipped.length && el("p", { className: "banner bad" }, detail),
    cases.length > 0 && el("ul", { className: "plain lines" }, cases.slice(0, LISTED).map(caseLine)),
    cases.length > LISTED &&
      el("p", {}, `${count(cases.length - LISTED, "more case is", "more cases are")} on the worklist.`),
    skipped.length > 0 && skippedList(skipped),
  );
}

async function follow({ open }) {
  const id = followed();
  $("outcome").hidden = true;
  for (let wait = 0; id && id === followed(); wait = 0.5) {
    // The server may answer before the wait is up.
    const [upload] = await Promise.all([api("GET", `/uploads/${id}?wait=${wait}`), wait && pause(200)]);
    if (id !== followed()) break;
    $("outcome").hidden = false;
    if (unfinished(upload)) showProgress(upload);
    else showOutcome(upload);
    if (!wait) $("outcome").scrollIntoView({ block: "nearest" });
    if (unfinished(upload)) continue;
    // With one case and nothing to report there is only one place to go.
    if (open && upload.cases.length === 1 && !upload.skipped.length && $("sending").hidden) {
      return location.assign(`/ui/cases/${upload.cases[0].id}`);
    }
    break;
  }
  await listRecent();
}

function recentRow({ id, created_at, status, progress, cases, case_count, skipped_count }) {
  const [state, tone] = STATES[status];
  const line = (item) => el("div", { className: "case-line" }, el("div", {}, patientCell(item)), answer(item));
  const more = case_count - CASES_IN_A_ROW;
  return [
    el("time", { dateTime: created_at }, when(created_at)),
    [
      badge(status === "running" && progress.total ? `${state} ${progress.done} of ${progress.total}` : state, tone),
      skipped_count > 0 && el("div", { className: "fine" }, `${count(skipped_count, "file")} skipped`),
    ],
    case_count ? [cases.slice(0, CASES_IN_A_ROW).map(line), more > 0 && `and ${more} more`] : "–",
    el("a", { href: `#${id}` }, "Details"),
  ];
}

let [recent, offset] = [[], 0];

async function listRecent(from = offset) {
  offset = from;
  const found = await api("GET", `/uploads?offset=${from}&limit=${PAGE + 1}`);
  if (from !== offset) return;
  if (!found.length && from) return listRecent(0);
  recent = found.slice(0, PAGE);
  fillTable($("recent"), recent.map(recentRow), "You have sent nothing yet.");
  $("range").textContent = recent.length ? `${from + 1}–${from + recent.length}` : "";
  $("newer").disabled = !from;
  $("older").disabled = found.length <= PAGE;
}

function stored({ id }) {
  history.replaceState(null, "", `#${id}`);
  load(() => Promise.all([listRecent(0), follow({ open: true })]));
}

/** The box speaks of one batch. Left ticked, it would join the next batch's patients into one case. */
function receive(files) {
  const started = () => ($("one-case").checked = false);
  return send(files, { oneCase: $("one-case").checked, started, stored });
}

onDrop(receive);
for (const id of ["files", "folder"]) {
  $(`choose-${id}`).addEventListener("click", () => $(id).click());
  $(id).addEventListener("change", () => {
    receive(chosenFiles($(id).files));
    $(id).value = "";
  });
}
onClick($("sample"), () => attempt(async () => stored(await api("POST", "/uploads/sample?wait=0"))));
onClick($("newer"), () => load(() => listRecent(Math.max(0, offset - PAGE))));
onClick($("older"), () => load(() => listRecent(offset + PAGE)));
addEventListener("hashchange", () => load(() => follow({ open: false })));

load(() => Promise.all([listRecent(), followed() && follow({ open: false })]));
for (;;) {
  await pause(2000);
  if (recent.some(unfinished) && $("problem").hidden) await load(listRecent);
}
