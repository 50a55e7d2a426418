// What every page has: menus that close, and signing out.

import { load } from "./actions.js";
import { $ } from "./dom.js";
import { signOut } from "./session.js";

const openMenus = () => document.querySelectorAll("details.menu[open]");

document.addEventListener("click", ({ target }) => {
  for (const menu of openMenus()) if (!menu.querySelector("summary").contains(target)) menu.open = false;
});

document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape") for (const menu of openMenus()) menu.open = false;
});

$("sign-out")?.addEventListener("click", () => load(signOut));
