// Models: the waiting labels, the retraining job, and promoting or rolling back.

import { ask, attempt, load, toast } from "../actions.js";
import { api } from "../api.js";
import { $, button, el, fill, fillTable, labelBadge, onClick } from "../dom.js";
import { count, sentence, when } from "../words.js";
import { curves, stateBadge, versionReport } from "./model-report.js";

const POLL_MS = 1000;

let chosen, catalogue, shortage, run, timer;

const address = (version) => `/admin/models/${encodeURIComponent(version)}`;
const underWay = (job) => ["queued", "running"].includes(job?.state);

function showLabels(supply) {
  shortage = supply.shortage;
  $("waiting").textContent = `${count(supply.new, "new label waits", "new labels wait")}`;
  const row = (one) => [labelBadge(one.label), ...[one.new, one.cases, one.patients].map((n) => n.toLocaleString())];
  fillTable($("labels"), supply.classes.map(row));
  const note = (cases, text) => cases > 0 && el("p", { className: "muted" }, `${text}: ${cases.toLocaleString()}.`);
  fill(
    $("label-notes"),
    shortage && el("p", { className: "banner warn" }, shortage.replaceAll("`", "")),
    note(supply.unpicked, "Cases that teach nothing, because readers overruled the model and picked no slice"),
    note(supply.unnamed, "Cases that name no patient, and so count as one patient each"),
  );
}

function jobState({ state, stage, done, total, error, has_worker }) {
  if (state === "failed") return error;
  if (state === "running") return total ? `${stage}: ${done.toLocaleString()} of ${total.toLocaleString()}` : stage || "Starting";
  if (!has_worker) return "No retraining worker is running. The job starts when one does.";
  return stage ? "Waiting for a worker, to go on from where it stopped." : "Waiting for the retraining worker.";
}

function showJob() {
  const active = underWay(run);
  $("retrain").disabled = active || Boolean(shortage);
  $("job").hidden = !active && run?.state !== "failed";
  if ($("job").hidden) return;
  const name = run.task === "retrain" ? "Retraining" : "Comparison";
  $("job-title").textContent = active ? `${name} under way` : `${name} failed on ${when(run.finished_at)}`;
  $("job-state").textContent = jobState(run);
  $("job-state").className = active ? "" : "banner bad";
  $("cancel").hidden = $("job-progress").hidden = !active;
  if (run.total) $("job-progress").value = run.done / run.total;
  else $("job-progress").removeAttribute("value");
  fill($("job-curves"), curves(run.curves));
  clearTimeout(timer);
  if (active) timer = setTimeout(() => load(poll), POLL_MS);
}

async function poll() {
  run = await api("GET", "/admin/retraining");
  if (underWay(run)) return showJob();
  chosen = run?.version ?? chosen;
  await refresh();
}

async function start(path) {
  await attempt(() => api("POST", path));
  await load(refresh);
}

/** Ask, then act. A refusal stays in the dialog, and the page behind it shows what is true now. */
async function askThen(words, call, message) {
  const submit = async (reason) => {
    try {
      await call(reason);
      toast(message);
    } finally {
      load(refresh);
    }
  };
  await ask({ ...words, submit });
}

/** What the page shows now. The server refuses the action if another admin has changed the model since. */
const seenState = () => ({ seen_change: catalogue.changes[0].number });

function promote({ version, objections }) {
  const override = objections.length > 0;
  const seen = seenState();
  const words = {
    title: override ? `Promote ${version} against the evidence?` : `Promote ${version}?`,
    text: "It reads new cases at once. Old results stay as they are, and you can roll back.",
    reason: override && "Your reason, which is kept with your name",
    confirm: override ? "Override" : "Promote",
    danger: override,
  };
  return askThen(words, (reason) => api("POST", `${address(version)}/promote`, { ...seen, reason }), `${version} is serving.`);
}

function rollBack() {
  const version = catalogue.rollback_to;
  const seen = seenState();
  const words = { title: `Roll back to ${version}?`, text: "It reads new cases at once.", confirm: "Roll back" };
  return askThen(words, () => api("POST", "/admin/models/rollback", seen), `${version} is serving.`);
}

function cancel() {
  const job = run.id;
  const words = { title: "Stop this job?", text: "What it has done so far is dropped.", confirm: "Stop the job", danger: true };
  return askThen(words, () => api("DELETE", `/admin/retraining?job=${job}`), "The job is cancelled.");
}

async function showVersion() {
  const model = await api("GET", address(chosen));
  if (model.version !== chosen) return;
  const compare = button("Compare", () => start(`${address(model.version)}/compare`));
  compare.disabled = underWay(run);
  const against = model.objections.length > 0;
  const promotion = button(against ? "Override…" : "Promote", () => promote(model), against ? "danger" : "primary");
  fill($("model"), versionReport(model, model.state !== "serving" && [compare, promotion]));
  $("model").hidden = false;
}

async function choose(version) {
  chosen = version;
  await load(showVersion);
  $("model").focus();
}

function showCatalogue() {
  const version = (model) => [
    button(model.version, () => choose(model.version), "small"),
    stateBadge(model.state),
    sentence(model.origin),
    when(model.created_at),
  ];
  const written = (text) => el("span", { className: "written" }, text);
  const change = (one) => [when(one.at), sentence(one.action), one.version, written(one.user ?? "–"), written(one.reason)];
  fillTable($("versions"), catalogue.models.map(version));
  fillTable($("changes"), catalogue.changes.map(change));
  $("rollback").hidden = !catalogue.rollback_to;
}

async function refresh() {
  const paths = ["/admin/retraining/labels", "/admin/retraining", "/admin/models"];
  let supply;
  [supply, run, catalogue] = await Promise.all(paths.map((path) => api("GET", path)));
  chosen ??= catalogue.models[0].version;
  showLabels(supply);
  showJob();
  showCatalogue();
  await showVersion();
}

onClick($("retrain"), () => start("/admin/retraining"));
onClick($("cancel"), cancel);
onClick($("rollback"), rollBack);

load(refresh);
