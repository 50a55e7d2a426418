// Uploads that the server could not read: try them again, or give them up.

import { ask, attempt, load, toast } from "../actions.js";
import { api } from "../api.js";
import { $, badge, button, el, fillTable, onClick } from "../dom.js";
import { count, size, when } from "../words.js";

const REFRESH_MS = 5000;
const SOURCES = { dicom: "a DICOM peer", import: "drapnet import" };

let shown = "";

async function retry(path) {
  await attempt(async () => {
    await api("POST", path);
    toast("Queued to be read again.");
  });
  await load(refresh);
}

async function giveUp({ id, files }) {
  await ask({
    title: "Give this upload up?",
    text: `This deletes its ${count(files, "file")}. To be read, it would have to be sent again.`,
    confirm: "Give up",
    danger: true,
    submit: () => api("DELETE", `/admin/uploads/${id}`),
  });
  await load(refresh);
}

function row(upload) {
  const sender = upload.sender ?? SOURCES[upload.origin] ?? "this site";
  const contents = `${count(upload.files, "file")}, ${size(upload.size)}, from ${sender}`;
  return [
    [when(upload.created_at), el("div", { className: "fine" }, contents)],
    upload.state === "failed" ? badge("Failed", "bad") : badge("Retrying", "warn"),
    el("span", { className: "written" }, upload.reason),
    el(
      "div",
      { className: "row" },
      button("Try again", () => retry(`/admin/uploads/${upload.id}/retry`), "small"),
      button("Give up", () => giveUp(upload), "small danger"),
    ),
  ];
}

async function refresh() {
  const { uploads, total } = await api("GET", "/admin/uploads");
  // Drawing the same rows again would take the focus from a button.
  if (shown === (shown = JSON.stringify([uploads, total]))) return;
  fillTable($("uploads"), uploads.map(row), "No upload has failed.");
  $("retry-all").hidden = !uploads.some(({ state }) => state === "failed");
  $("more").hidden = total === uploads.length;
  $("more").textContent = `These are the oldest of ${count(total, "upload")}.`;
}

onClick($("retry-all"), () => retry("/admin/uploads/retry"));
load(refresh);
setInterval(() => document.hidden || load(refresh), REFRESH_MS);
