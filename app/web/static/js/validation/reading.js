// Reading one case of a study: unaided, and then with the model. The next case loads the page again.

import { load, onSubmit } from "../actions.js";
import { api } from "../api.js";
import { $, el, fill } from "../dom.js";
import { showAnswer } from "../viewer/answer.js";
import { bindGroups, imageKeys } from "../viewer/shortcuts.js";
import { Viewer } from "../viewer/viewer.js";
import { labelName } from "../words.js";

const TICK_MS = 200;
const form = $("read");

/** The seconds for which this read has been on screen. A reload keeps them, and a hidden tab adds none. */
class Stopwatch {
  #key;

  constructor() {
    let last = performance.now();
    setInterval(() => {
      // A longer gap means that the machine slept.
      const passed = Math.min(performance.now() - last, 10 * TICK_MS) / 1000;
      last = performance.now();
      if (this.#key && !document.hidden) sessionStorage.setItem(this.#key, this.seconds + passed);
    }, TICK_MS);
  }

  follow(key) {
    this.#key = key;
  }

  get seconds() {
    return Number(sessionStorage.getItem(this.#key));
  }
}

function showFinished({ study }) {
  $("main").className = "page narrow stack";
  fill(
    $("main"),
    el("h1", { className: "written" }, study),
    el("p", {}, "You have nothing left to read in this study."),
    el("a", { className: "button primary", href: "/ui/reader-studies" }, "Reader studies"),
  );
}

function showStep({ study, arm, position, total, unaided_label, case: record }) {
  const about = [record.age && `Age: ${record.age}`, record.sex && `Sex: ${record.sex}`].filter(Boolean).join(", ");
  fill($("patient"), el("h1", {}, `Case ${position} of ${total}`), el("p", { className: "muted written" }, study), el("p", {}, about));
  const unaided = arm === "unaided";
  if (unaided) fill($("finding"), el("p", { className: "banner" }, "The model's answer shows after your unaided read."));
  $("arm").textContent = unaided ? "Your unaided read" : `Your read with the model. Unaided: ${labelName(unaided_label)}`;
  $("save").textContent = unaided ? "Save and show the model" : "Save and go on";
  form.reset();
  form.hidden = false;
}

/** A digit chooses the diagnosis, and then the confidence. */
function readKeys() {
  const choose = (digit) => () => {
    const group = form.label.value ? form.confidence : form.label;
    group[digit - 1].checked = true;
  };
  return [
    { keys: Object.fromEntries([1, 2, 3, 4, 5].map((digit) => [digit, choose(digit)])), text: "The diagnosis, and then the confidence" },
    { keys: { Backspace: () => form.reset() }, text: "Choose again" },
    { keys: { Enter: () => form.requestSubmit() }, text: "Save the read" },
    { keys: { "?": () => $("keys").showModal() }, text: "This list" },
  ];
}

load(async () => {
  let step = await api("POST", `/reader-studies/${encodeURIComponent($("patient").dataset.study)}/next`);
  if (!step.arm) return showFinished(step);
  const listeners = [];
  const openCase = {
    record: step.case,
    watch(listener) {
      listeners.push(listener);
      listener(this.record);
    },
  };
  const viewer = new Viewer(openCase);
  const stopwatch = new Stopwatch();
  const begin = () => {
    showStep(step);
    stopwatch.follow(`${step.case.url} ${step.arm}`);
  };
  showAnswer(openCase, viewer);
  bindGroups({ ...imageKeys(viewer), "Your read": readKeys() });
  begin();

  const reload = () => new Promise(() => location.reload());
  onSubmit(form, async ({ label, confidence }) => {
    const read = { label, confidence: Number(confidence), seconds: stopwatch.seconds };
    const next = await api("PUT", `${step.case.url}/reads/${step.arm}`, read).catch((error) => {
      if (error.status === 409 || error.status === 404) error.message += " Reload the page to go on.";
      throw error;
    });
    if (next.position !== step.position) return reload();
    [step, openCase.record] = [next, next.case];
    for (const listener of listeners) listener(openCase.record);
    begin();
  });
});
