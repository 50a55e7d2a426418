// The Case menu. Each module gives the entries that apply to this case and reader: {text, run} or {text, href}.

import { attempt, toast } from "../actions.js";
import { $, button, el, fill } from "../dom.js";

const MODULES = [
  "./actions/rerun.js",
  "./actions/dicom.js",
  "./actions/delete.js",
];

function entry({ text, href, run }) {
  if (href) return el("a", { className: "button quiet", href }, text);
  const act = async () => {
    const outcome = await run();
    if (outcome) toast(outcome);
  };
  return button(text, () => attempt(act), "quiet");
}

export async function showCaseActions({ record, reload }) {
  const offered = await Promise.all(MODULES.map(async (path) => (await import(path)).default({ record, reload })));
  fill($("case-menu").lastElementChild, offered.flat().map(entry));
  $("case-menu").hidden = !offered.flat().length;
}
