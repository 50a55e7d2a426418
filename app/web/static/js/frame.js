// What every page has: menus that close, and signing out.

import { attempt } from "./actions.js";
import { api } from "./api.js";
import { $ } from "./dom.js";

const openMenus = () => document.querySelectorAll("details.menu[open]");

document.addEventListener("click", ({ target }) => {
  for (const menu of openMenus()) if (!menu.querySelector("summary").contains(target)) menu.open = false;
});

document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape") for (const menu of openMenus()) menu.open = false;
});

$("sign-out")?.addEventListener("click", () =>
  attempt(async () => {
    await api("DELETE", "/session");
    sessionStorage.clear();
    location.assign("/sign-in");
  }),
);

// Signing in again in another tab gives this one the new session's token, so what was typed here can be sent.
const tabs = new BroadcastChannel("session");
const [user, csrf] = [document.body.dataset.user, document.querySelector("meta[name=csrf]")];
if (user) tabs.postMessage({ user, token: csrf.content });
tabs.onmessage = ({ data }) => {
  if (data.user === user) csrf.content = data.token;
};
