// The link from a RIS: /ui/open#accession=A123. A browser sends what follows the # to no server.

import { load } from "./actions.js";
import { api } from "./api.js";
import { patientName, studyDate } from "./case-words.js";
import { $, el, fillTable, onClick } from "./dom.js";

const KEYS = { accession: "accession", study_uid: "study UID", patient_id: "patient ID" };

/** What the link names. It moves out of the address bar, and still survives a reload. */
function wanted() {
  if (location.hash) {
    // A plus sign is part of an accession, never a space.
    const given = [...new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"))];
    const named = given.filter(([key, value]) => Object.hasOwn(KEYS, key) && value.trim());
    history.replaceState(Object.fromEntries(named), "", location.pathname);
  }
  return history.state ?? {};
}

const row = (study) => [
  el("a", { href: `/ui/cases/${study.id}` }, patientName(study)),
  study.patient_id ?? "–",
  studyDate(study.study_date) || "–",
  study.accession ?? "–",
];

async function look() {
  const query = wanted();
  const named = Object.entries(query).map(([key, value]) => `${KEYS[key]} ${value}`).join(" and ");
  $("choices").hidden = $("again").hidden = true;
  if (!named) {
    $("outcome").textContent = "This link names no study. It should end like /ui/open#accession=A123.";
    return;
  }
  const { cases, total } = await api("POST", "/cases/search", query);
  if (total === 1) return location.replace(`/ui/cases/${cases[0].id}`);
  $("outcome").textContent = total
    ? `${total} studies have ${named}. Choose one.`
    : `No case has ${named}. The scan may not have arrived, or may still be being read.`;
  fillTable($("studies"), cases.map(row), "");
  [$("choices").hidden, $("again").hidden] = [!total, total > 0];
}

onClick($("again"), () => load(look));
addEventListener("hashchange", () => load(look));
load(look);
