// The upload page. The upload that it follows is named in the address, so a reload or a new tab finds it again.

import { attempt, load } from "./actions.js";
import { api, pause } from "./api.js";
import { $, badge, el, fill, fillTable, labelBadge } from "./dom.js";
import { chosenFiles } from "./dropped.js";
import { onDrop, send } from "./sending.js";
import { count, probability, when } from "./words.js";

const LISTED = 200;
const STATES = {
  queued: ["Waiting", "info"],
  running: ["Reading", "info"],
  done: ["Read", "good"],
  failed: ["Not read", "bad"],
};

const followed = () => location.hash.match(/^#(\w+)$/)?.[1];
const unfinished = ({ status }) => status === "queued" || status === "running";
const answerBadge = (label) => (label ? labelBadge(label) : badge("Vote to see"));

function showProgress({ status, progress }) {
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
  fill($("outcome"), el("div", { className: "stack tight" }, el("h2", {}, title), bar, advice));
}

function caseLine({ id, label, probabilities, needs_review, slices }) {
  const link = el("a", { className: "grow written", href: `/ui/cases/${id}` }, slices[0].file);
  const odds = label && el("span", {}, probability(probabilities[label]));
  const length = el("span", { className: "muted" }, count(slices.length, "slice"));
  return el(
    "li",
    { className: "row" },
    link,
    length,
    needs_review && badge("Needs review", "warn"),
    answerBadge(label),
    odds,
  );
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
  const links = cases
    .slice(0, 4)
    .map(({ id, label }) => el("a", { href: `/ui/cases/${id}` }, answerBadge(label)));
  return [
    when(created_at),
    badge(
      status === "running" && progress.total ? `${state} ${progress.done} of ${progress.total}` : state,
      tone,
    ),
    el(
      "div",
      { className: "row" },
      links,
      case_count > 4 && `and ${case_count - 4} more`,
      !case_count && "–",
    ),
    skipped_count || "–",
    el("a", { href: `#${id}` }, "Details"),
  ];
}

let recent = [];

async function listRecent() {
  recent = await api("GET", "/uploads");
  fillTable($("recent"), recent.map(recentRow), "You have sent nothing yet.");
}

function stored({ id }) {
  history.replaceState(null, "", `#${id}`);
  load(() => Promise.all([listRecent(), follow({ open: true })]));
}

const receive = (files) => send(files, { oneCase: $("one-case").checked, stored });

onDrop(receive);
for (const id of ["files", "folder"]) {
  $(`choose-${id}`).addEventListener("click", () => $(id).click());
  $(id).addEventListener("change", () => {
    receive(chosenFiles($(id).files));
    $(id).value = "";
  });
}
$("sample").addEventListener("click", async () => {
  $("sample").disabled = true;
  await attempt(async () => stored(await api("POST", "/uploads/sample?wait=0")));
  $("sample").disabled = false;
});
addEventListener("hashchange", () => load(() => follow({ open: false })));

load(() => Promise.all([listRecent(), followed() && follow({ open: false })]));
for (;;) {
  await pause(2000);
  if (recent.some(unfinished) && $("problem").hidden) await load(listRecent);
}
