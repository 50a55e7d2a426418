// Fetching studies from a PACS: the list that starts it, its progress, and what was missed.

import { attempt, field, formDialog } from "../actions.js";
import { api, csrfHeaders, request } from "../api.js";
import { shortId } from "../case-words.js";
import { badge, button, el } from "../dom.js";
import { count, sentence, when } from "../words.js";

const PULLS = "/admin/pacs/pulls";
const TONES = { running: "info", done: "good", stopped: "warn", failed: "bad" };

export const listPulls = () => api("GET", PULLS);

export async function startPull() {
  const peers = (await api("GET", "/admin/peers")).filter((peer) => peer.port);
  if (!peers.length) throw new Error("First add the PACS as a peer, with its port.");
  const choices = peers.map(({ ae_title }) => el("option", { value: ae_title }, ae_title));
  return formDialog({
    title: "Fetch studies from a PACS",
    text: "Choose a CSV with the column “accession”. A “label” column records each study's confirmed diagnosis: COVID-19, CAP, SPT, HC or other.",
    fields: [
      field("PACS", el("select", { name: "peer" }, choices)),
      field("List", el("input", { type: "file", name: "list", accept: ".csv,.tsv,.txt", required: true })),
    ],
    confirm: "Fetch",
    submit: ({ peer, list }) =>
      request(`${PULLS}?${new URLSearchParams({ peer })}`, {
        method: "POST",
        headers: { Accept: "application/json", "Content-Type": "text/csv", ...csrfHeaders() },
        body: list,
      }),
  });
}

async function showMissed(path) {
  const line = ({ line, accession, reason }) =>
    el("li", { className: "written" }, accession && el("strong", {}, `Line ${line}, ${accession}: `), reason);
  const missed = await api("GET", `${path}/missed`);
  const title = "Studies that gave no case";
  const close = button("Close", () => dialog.close());
  const list = el("ul", { className: "stack tight" }, missed.map(line));
  const content = el("div", { className: "stack" }, el("h2", {}, title), list, el("div", { className: "row choices" }, close));
  const dialog = el("dialog", { "aria-label": title, onclose: () => dialog.remove() }, content);
  document.body.append(dialog);
  dialog.showModal();
}

/** `change(method, path, question)` makes a call and draws the page again. */
export function pullRow(one, change) {
  const path = `${PULLS}/${one.id}`;
  const ended = one.fetched + one.known + one.missed;
  const counts = [`${one.fetched} fetched`, one.known && `${one.known} here already`, one.missed && `${one.missed} missed`];
  const link = one.case_id && el("a", { href: `/ui/cases/${one.case_id}` }, el("code", {}, shortId(one.case_id)));
  const question = {
    title: "Remove this list?",
    text: "Fetching stops, and its accessions are forgotten. The cases that it brought stay.",
    confirm: "Remove",
  };
  return [
    badge(sentence(one.state), one.problem && one.state === "running" ? "warn" : TONES[one.state]),
    link ? ["Earlier scans of ", link] : count(one.total, "accession"),
    el("span", { className: "written" }, one.peer),
    when(one.created_at),
    [
      one.state !== "done" && el("progress", { value: ended, max: one.total, "aria-label": "Studies done" }),
      el("div", {}, counts.filter(Boolean).join(", ")),
      one.problem && el("div", { className: "muted written" }, one.problem),
    ],
    el(
      "div",
      { className: "row" },
      one.missed > 0 && button("Show missed", () => attempt(() => showMissed(path)), "small"),
      one.state === "running" && button("Stop", () => change("POST", `${path}/stop`), "small"),
      ["stopped", "failed"].includes(one.state) && button("Go on", () => change("POST", `${path}/resume`), "small"),
      one.state !== "running" && button("Remove", () => change("DELETE", path, question), "small danger"),
    ),
  ];
}
