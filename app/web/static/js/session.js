// Keeps a browser's tabs in step with who is signed in. Workstations are shared.

import { api } from "./api.js";
import { $ } from "./dom.js";

const tabs = new BroadcastChannel("session");
const user = document.body.dataset.user;
const csrf = document.querySelector("meta[name=csrf]");
let closing = false;

function hidePatients() {
  closing = true;
  for (const part of document.querySelectorAll("body > :not(.top, #problem)")) part.hidden = true;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  document.title = "DRAPNet";
  sessionStorage.clear();
}

function leave() {
  hidePatients();
  location.replace("/sign-in");
}

/** The patients go first, so that they go even when the server can't be reached. */
export async function signOut() {
  hidePatients();
  localStorage.setItem("signed-out", true);
  tabs.postMessage({});
  await api("DELETE", "/session").catch(({ status, message }) => {
    if (status !== 401) throw new Error(`You are still signed in. ${message}`);
  });
  leave();
}

/** After a sign-out the provider may still know the last person, so it has to ask who is there. */
export const signedOutLast = () => localStorage.getItem("signed-out") !== null;

/** Open the first page of a new session. */
export function arrive(address) {
  localStorage.removeItem("signed-out");
  sessionStorage.clear();
  location.replace(address);
}

if (user) {
  // What a tab remembers, such as a search for a patient, is for one account only.
  if (sessionStorage.getItem("user") !== user) sessionStorage.clear();
  sessionStorage.setItem("user", user);

  // Signing in again in another tab gives this one the new session's token, so what was typed here can be sent.
  tabs.postMessage({ user, token: csrf.content });
  tabs.onmessage = ({ data }) => {
    if (data.user === user) csrf.content = data.token;
    else leave();
  };

  // Unsaved work would ask whether to stay, and so keep a patient on the screen. A key would cast a vote.
  for (const type of ["beforeunload", "keydown"])
    addEventListener(type, (event) => closing && event.stopImmediatePropagation(), { capture: true });

  // The Back button may bring a page out of the browser's memory, without asking the server.
  addEventListener("pagehide", ({ persisted }) => (document.body.hidden = persisted));
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
}
