// Earned names and the threshold for tuberculosis: their evidence, and the admin's choice.

import { ask, toast } from "../actions.js";
import { api } from "../api.js";
import { $, badge, button, el, fill, fillTable } from "../dom.js";
import { count, labelName, when } from "../words.js";
import { scoreCell, share } from "./scores.js";

const FEW_MIMICS = 10;
const exactly = (part) => `${Number((100 * part).toPrecision(4))}%`;

/** The page is read again whatever the outcome, since a refusal means that it was out of date. */
async function decide(words, method, path, body, refresh) {
  const done = await ask({ ...words, submit: () => api(method, path, body) });
  if (done) toast("Saved. The stored answers are being updated.");
  refresh();
}

function grantWords({ name, ppv, mimics }, model) {
  const caution = mimics < FEW_MIMICS ? `\n\nOnly ${count(mimics, "ill patient")} in the evidence had another disease. If the real share is higher, this name is wrong more often.` : "";
  return {
    title: `Let ${labelName(name)} stand alone?`,
    text: `Model ${model} gave this label to ${count(ppv.total, "patient")}, and was right for ${ppv.count}. Such cases, old and new, may then need no review. This ends if the evidence stops supporting it.${caution}`,
    confirm: "Let it stand alone",
  };
}

function showNames({ names, model, rules: { grants } }, isAdmin, refresh) {
  $("names-rule").textContent = `By default no disease stands alone in a differential. An admin can allow one for this model once the lower end of its PPV's interval reaches ${exactly(names[0].required)}.`;
  const line = (evidence) => {
    const { name, ppv, mimics, supported } = evidence;
    const last = grants.find((grant) => grant.name === name && grant.model === model);
    const path = `/admin/earned-names/${name}?${new URLSearchParams({ model })}`;
    const withdrawal = { title: `Withdraw ${labelName(name)}?`, text: "Its cases, old and new, will need review again.", confirm: "Withdraw", danger: true };
    let [state, action] = [badge(last && !last.ended_by ? "Lapsed" : "Not earned", last && !last.ended_by ? "warn" : "")];
    if (last?.standing) [state, action] = [badge("Stands alone", "good"), button("Withdraw", () => decide(withdrawal, "DELETE", path, null, refresh), "small")];
    else if (supported) [state, action] = [badge("Supported", "info"), button("Let it stand alone", () => decide(grantWords(evidence, model), "PUT", path, null, refresh), "small")];
    return [labelName(name), scoreCell(ppv), mimics.toLocaleString(), state, isAdmin && action];
  };
  fillTable($("names"), names.map(line));

  const ending = ({ standing, ended_at, ended_by, last_evidence }) => {
    if (standing) return "–";
    return ended_by ? `Withdrawn by ${ended_by}, ${when(ended_at)}` : [`Lapsed ${when(ended_at)}, at `, scoreCell(last_evidence.ppv)];
  };
  const past = (grant) => [labelName(grant.name), grant.model, `${grant.granted_by}, ${when(grant.granted_at)}`, scoreCell(grant.evidence.ppv), ending(grant)];
  $("grant-history").hidden = !grants.length;
  fillTable($("grants"), grants.map(past));
}

function showThreshold({ thresholds, model, rules: { tuberculosis: now } }, isAdmin, refresh) {
  const choose = (threshold, words) => () =>
    decide(words, "PUT", `/admin/tuberculosis-threshold?${new URLSearchParams({ model })}`, { threshold, replaces: now.number }, refresh);
  const removal = { title: "Remove the threshold?", text: "Tuberculosis will leave the differentials that held it only for this threshold.", confirm: "Remove", danger: true };
  const stale = now.threshold != null && now.model !== model;
  const words =
    now.threshold == null
      ? "No threshold is set. With one, tuberculosis stays in the differential of every case whose probability reaches it."
      : `Tuberculosis stays in the differential from a probability of ${now.threshold}. ${now.set_by} chose this on ${when(now.at)}.`;
  fill(
    $("threshold-now"),
    el("p", { className: stale ? "grow banner warn" : "grow muted" }, words, stale && ` It was chosen for model ${now.model}, so check it against this table.`),
    isAdmin && now.threshold != null && button("Remove", choose(null, removal), "small"),
  );

  const chosen = $("prevalence").value;
  const option = ({ prevalence }) => el("option", { value: prevalence, selected: String(prevalence) === chosen }, `a prevalence of ${exactly(prevalence)}`);
  fill($("prevalence"), el("option", { value: "" }, "the prevalence here"), thresholds[0].by_prevalence.map(option));
  const line = (row) => {
    const { threshold, sensitivity, specificity } = row;
    const at = row.by_prevalence.find(({ prevalence }) => String(prevalence) === $("prevalence").value);
    const found = sensitivity.total ? `It found ${sensitivity.count} of ${count(sensitivity.total, "patient")} with tuberculosis here.` : "No patient in the evidence has tuberculosis, so its sensitivity is unknown.";
    const choice = { title: `Set the threshold to ${threshold}?`, text: `${found} Stored cases that reach it will have tuberculosis in their differential too.`, confirm: "Set the threshold" };
    const inUse = threshold === now.threshold;
    return [
      [String(threshold), inUse && [" ", badge("In use", "info chosen")]],
      scoreCell(sensitivity),
      scoreCell(specificity),
      ...["ppv", "npv"].map((name) => (at ? share(at[name]) : scoreCell(row[name]))),
      isAdmin && (!inUse || stale) && button(inUse ? "Keep" : "Use", choose(threshold, choice), "small"),
    ];
  };
  ($("prevalence").onchange = () => fillTable($("thresholds"), thresholds.map(line)))();
}

export function showDecisions(report, isAdmin, refresh) {
  showNames(report, isAdmin, refresh);
  showThreshold(report, isAdmin, refresh);
}
