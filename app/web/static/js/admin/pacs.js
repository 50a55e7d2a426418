// The DICOM peers, with an echo test, and the traffic that waits or has failed.

import { ask, attempt, field, formDialog, load } from "../actions.js";
import { api } from "../api.js";
import { shortId } from "../case-words.js";
import { $, badge, button, el, fill, fillTable, onClick } from "../dom.js";
import { count, duration, sentence, when } from "../words.js";
import { listPulls, pullRow, startPull } from "./pulls.js";

const REFRESH_MS = 3000;
const TONES = { arriving: "info", waiting: "warn", failed: "bad", read: "good", sent: "good" };

const echoes = new Map();
const shown = new Map();

const state = (name) => badge(sentence(name), TONES[name]);
const written = (text) => el("span", { className: "written" }, text);
const caseLink = (id) => el("div", {}, el("a", { href: `/ui/cases/${id}` }, el("code", {}, shortId(id))));
const buttons = (...some) => el("div", { className: "row" }, some);

async function change(method, path, question) {
  if (question && !(await ask({ ...question, danger: true }))) return;
  await attempt(() => api(method, path));
  await load(refresh);
}

function edit(peer = {}) {
  const input = (name, props) => el("input", { name, value: peer[name], autocomplete: "off", ...props });
  const check = (name, text) =>
    el("label", { className: "check" }, el("input", { type: "checkbox", name, checked: peer[name] }), text);
  return formDialog({
    title: peer.id ? `Change ${peer.ae_title}` : "Add a peer",
    text: "A peer may send scans from this address. With a port, it also takes results and can be fetched from. This replaces a peer with the same title.",
    fields: [
      field("AE title", input("ae_title", { required: true, maxLength: 16, readOnly: Boolean(peer.id) })),
      field("Host", input("host", { required: true })),
      field("Port", input("port", { type: "number", min: 1, max: 65535 })),
      check("tls", "Call it over TLS"),
      check("automatic", "Send it results with no reader's check, abnormal ones too, unless the scan is in doubt"),
    ],
    confirm: "Save",
    async submit({ ae_title, host, port, automatic, tls }) {
      const entry = { ae_title, host, port: Number(port) || null, automatic: Boolean(automatic), tls: Boolean(tls) };
      echoes.delete((await api("POST", "/admin/peers", entry)).id);
      await load(refresh);
    },
  });
}

function peerRow(peer) {
  const outcome = el("div", { role: "status" }, echoes.get(peer.id));
  async function echo() {
    fill(outcome, "Calling…");
    const answer = await attempt(() => api("POST", `/admin/peers/${peer.id}/echo`));
    const words = answer?.answered ? badge("Answered", "good") : [badge("Failed", "bad"), " ", answer?.detail];
    echoes.set(peer.id, words);
    fill(outcome, words);
  }
  const question = {
    title: `Remove ${peer.ae_title}?`,
    text: "It can no longer send scans, and results that wait for it will fail.",
    confirm: "Remove",
  };
  return [
    written(peer.ae_title),
    written(peer.host),
    [String(peer.port ?? "–"), peer.tls && [" ", badge("TLS", "good")]],
    peer.automatic ? badge("Automatically", "warn") : peer.port ? "From a reader" : "Never",
    outcome,
    buttons(
      peer.port && button("Echo", echo, "small"),
      button("Change", () => edit(peer), "small"),
      button("Remove", () => change("DELETE", `/admin/peers/${peer.id}`, question), "small danger"),
    ),
  ];
}

function deliveryRow(one) {
  const path = `/admin/pacs/deliveries/${one.id}`;
  const again = one.attempts && one.next_attempt_at;
  const question = one.sent_at
    ? { title: "Stop sending it again?", text: `${one.destination} keeps the copy that it has.`, confirm: "Withdraw" }
    : { title: "Withdraw this result?", text: "It will not be sent.", confirm: "Withdraw" };
  return [
    state(one.state),
    caseLink(one.case_id),
    written(one.destination),
    written(one.reader ?? "Automatic"),
    when(one.requested_at),
    [
      one.sent_at && el("div", {}, `Stored ${when(one.sent_at)}`),
      one.problem,
      one.sent_at && one.superseded && el("div", {}, badge("The case has a newer result", "warn")),
      Boolean(again) && el("div", { className: "muted" }, `${count(one.attempts, "attempt")}; next ${when(again)}`),
    ],
    ["waiting", "failed"].includes(one.state) &&
      buttons(
        button("Try now", () => change("POST", `${path}/retry`), "small"),
        button("Withdraw", () => change("DELETE", path, question), "small danger"),
      ),
  ];
}

function seriesRow(one) {
  const path = `/admin/pacs/series/${one.id}`;
  const question = { title: "Delete this series?", text: "Its files are removed for good.", confirm: "Delete" };
  const about = [one.modality, count(one.instances, "instance")].filter(Boolean).join(", ");
  const reason = ({ files, reason }) =>
    el("div", {}, files < one.instances && `${count(files, "instance")}: `, reason);
  return [
    state(one.state),
    one.cases.length ? one.cases.map(caseLink) : "–",
    written(one.sender),
    [written(one.description), el("div", { className: "muted" }, about)],
    when(one.last_at),
    one.skipped.map(reason),
    ["failed", "skipped"].includes(one.state) &&
      buttons(
        one.state === "failed" && button("Read again", () => change("POST", `${path}/retry`), "small"),
        !one.cases.length && button("Delete", () => change("DELETE", path, question), "small danger"),
      ),
  ];
}

/** Only a table that has changed is drawn again, so that the focus stays where it is. */
function show(id, items, row, emptyText) {
  if (shown.get(id) !== JSON.stringify(items)) fillTable($(id), items.map(row), emptyText);
  shown.set(id, JSON.stringify(items));
}

async function refresh() {
  const [peers, traffic, pulls] = await Promise.all([api("GET", "/admin/peers"), api("GET", "/admin/pacs"), listPulls()]);
  const on = `Listening as ${traffic.ae_title}. A series is read once it has been quiet for ${duration(traffic.quiet_seconds)}.`;
  const off = "The listener is off, so no scans arrive. Start it with --dicom-port, or with docker-compose.dicom.yml.";
  Object.assign($("listener"), {
    textContent: traffic.listening ? on : off,
    className: `banner ${traffic.listening ? "good" : "warn"}`,
    hidden: false,
  });
  $("more").textContent = `${count(traffic.open_deliveries, "result")} not yet delivered.`;
  $("more").hidden = !traffic.open_deliveries;
  show("peers", peers, peerRow, "No peers yet. Every caller is rejected.");
  show("pulls", pulls, (one) => pullRow(one, change), "No list of studies has been fetched.");
  show("deliveries", traffic.deliveries, deliveryRow, "No result has been sent.");
  show("received", traffic.received, seriesRow, "No series has arrived.");
}

async function follow() {
  if (!document.hidden) await load(refresh);
  setTimeout(follow, REFRESH_MS);
}

onClick($("add"), () => edit());
onClick($("fetch"), async () => (await attempt(startPull)) && load(refresh));
load(refresh).then(() => setTimeout(follow, REFRESH_MS));
