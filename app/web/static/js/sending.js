// Sending files to be read, with progress, from any page that has the #sending card.

import { csrfHeaders, refusal, UNREACHABLE } from "./api.js";
import { explain, toast } from "./actions.js";
import { $, button, el, fill } from "./dom.js";
import { droppedFiles } from "./dropped.js";
import { count, size } from "./words.js";

const card = $("sending");
let current = null;

/** Only XMLHttpRequest reports the progress of what it sends. */
function post(form, key, progress) {
  return new Promise((resolve, reject) => {
    const xhr = (current = new XMLHttpRequest());
    xhr.open("POST", "/predict?wait=0");
    xhr.responseType = "json";
    for (const header of Object.entries({ ...csrfHeaders(), "Idempotency-Key": key }))
      xhr.setRequestHeader(...header);
    xhr.upload.onprogress = ({ loaded, total }) => progress(loaded / total);
    xhr.onload = () => (xhr.response?.id ? resolve(xhr.response) : reject(refusal(xhr.status, xhr.response)));
    xhr.onerror = () => reject(new Error(UNREACHABLE));
    xhr.onabort = () => reject(new Error("You cancelled this upload."));
    xhr.send(form);
  }).finally(() => (current = null));
}

function checkLimits(files, bytes) {
  const [maxFiles, maxBytes] = [Number(card.dataset.maxFiles), Number(card.dataset.maxBytes)];
  if (!files.length)
    throw new Error("There is no file in what you chose. Choose files, or a folder that holds some.");
  if (files.length > maxFiles)
    throw new Error(`One upload holds at most ${count(maxFiles, "file")}. Send these in parts.`);
  if (bytes > maxBytes)
    throw new Error(`One upload holds at most ${maxBytes / 2 ** 30} GB. Send these in parts.`);
}

/** `files` is [{file, path}]. `started()` is called if they are taken on, and `stored(upload)` once they arrived. */
export async function send(files, { oneCase = false, started, stored }) {
  if (current) return toast("Another upload is still being sent. Send this one when it has gone.", "warn");
  started?.();
  const bytes = files.reduce((sum, { file }) => sum + file.size, 0);
  const form = new FormData();
  if (oneCase) form.append("one_case", "true");
  for (const { file, path } of files) form.append("files", file, path);
  // Sent again under the same key, files that did arrive make no second case.
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-");

  async function trySending() {
    const bar = el("progress", { "aria-label": "Sending", value: 0 });
    const title = el("h2", { className: "grow" }, `Sending ${count(files.length, "file")}, ${size(bytes)}`);
    const advice = el(
      "p",
      { className: "fine" },
      "Keep this tab open until they are sent. After that, closing it loses nothing.",
    );
    fill(
      card,
      el(
        "div",
        { className: "row" },
        title,
        button("Cancel", () => current?.abort(), "small"),
      ),
      bar,
      advice,
    );
    card.hidden = false;
    try {
      checkLimits(files, bytes);
      const upload = await post(form, key, (share) => (bar.value = share));
      card.hidden = true;
      stored(upload);
    } catch (error) {
      const problem = el("p", { className: "banner bad grow", role: "alert" }, explain(error));
      fill(
        card,
        el("div", { className: "row" }, problem, files.length > 0 && button("Send again", trySending)),
      );
    }
  }
  await trySending();
}

/** Files may be dropped anywhere on the page. */
export function onDrop(receive) {
  const mark = (over) => document.body.classList.toggle("dragging", over);
  document.addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    mark(true);
  });
  document.addEventListener("dragleave", () => mark(false));
  document.addEventListener("drop", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    mark(false);
    droppedFiles(event.dataTransfer).then(receive, () =>
      toast("The browser could not open what you dropped. Use Choose files.", "bad"),
    );
  });
}

addEventListener("beforeunload", (event) => current && event.preventDefault());
