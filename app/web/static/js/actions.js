// How a page asks before it acts, and tells how the action went.

import { $, button, el, fill } from "./dom.js";

export function toast(text, tone = "good") {
  const note = el("p", { className: `banner ${tone}` }, text);
  fill($("toasts"), note);
  setTimeout(() => note.remove(), tone === "good" ? 3500 : 9000);
}

/** What was typed stays on the page when a session ends: the reader signs in beside it. */
export function explain(error) {
  if (error.status !== 401 || !document.body.dataset.user) return [error.message];
  const signIn = el("a", { href: "/sign-in", target: "_blank" }, "Sign in again in a new tab");
  return ["Your session has ended. ", signIn, ", then come back and repeat this."];
}

export async function attempt(action) {
  try {
    return await action();
  } catch (error) {
    if (error.status === 401) showProblem(error);
    else toast(error.message, "bad");
  }
}

function showProblem(error, retry) {
  const dismiss = () => {
    $("problem").hidden = true;
    retry?.();
  };
  fill(
    $("problem"),
    el("span", { className: "grow" }, explain(error)),
    button(retry ? "Try again" : "Dismiss", dismiss, "small"),
  );
  $("problem").hidden = false;
}

/** Fill a page, or say at its top why that failed. */
export async function load(action) {
  const main = $("main");
  main.setAttribute("aria-busy", true);
  try {
    await action();
    $("problem").hidden = true;
  } catch (error) {
    showProblem(error, () => load(action));
  } finally {
    main.removeAttribute("aria-busy");
  }
}

export function onSubmit(form, action) {
  const problem = el("p", { className: "banner bad", role: "alert", hidden: true });
  let busy = false;
  form.append(problem);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (busy) return;
    busy = problem.hidden = true;
    try {
      await action(Object.fromEntries(new FormData(form)));
    } catch (error) {
      fill(problem, explain(error));
      problem.hidden = false;
    } finally {
      busy = false;
    }
  });
}

/** A dialog that stays open, with what was typed, until `submit` succeeds. Resolves to its result, or false. */
export function formDialog({ title, text, fields, confirm = "OK", danger = false, submit }) {
  const cancel = button("Cancel", () => dialog.close());
  const form = el(
    "form",
    { className: "stack" },
    el("h2", {}, title),
    text && el("p", { className: "muted written" }, text),
    fields,
    el(
      "div",
      { className: "row choices" },
      cancel,
      el("button", { className: danger ? "danger" : "primary" }, confirm),
    ),
  );
  const dialog = el("dialog", { "aria-label": title }, form);
  let result = false;
  onSubmit(form, async (values) => {
    result = (await submit(values)) ?? true;
    dialog.close();
  });
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(result);
    });
  });
}

export const field = (text, control) => el("label", { className: "field" }, text, control);

/**
 * Resolves to false if the user declines. With `reason`, the label of a text box, `submit(text)` makes the call,
 * so that a refusal shows beside the text and loses none of it.
 */
export function ask({ reason, submit = (text) => text, ...words }) {
  const fields = reason && field(reason, el("textarea", { name: "reason", required: true, rows: 3 }));
  return formDialog({ ...words, fields, submit: (values) => submit(values.reason) });
}
