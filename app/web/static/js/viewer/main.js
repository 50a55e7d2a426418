// Opens the case and joins the viewer's parts.

import { attempt, load } from "../actions.js";
import { api } from "../api.js";
import { $, el, fill } from "../dom.js";
import { openNextUnread, openWorklist } from "../next-unread.js";
import { readers } from "../readers.js";
import { showAnswer, showPriors } from "./answer.js";
import { Ballot } from "./ballot.js";
import { showCaseActions } from "./case-actions.js";
import { Feedback } from "./feedback.js";
import { OpenCase } from "./open-case.js";
import { rulings } from "./rulings.js";
import { bindShortcuts } from "./shortcuts.js";
import { showStudy } from "./study.js";
import { Viewer } from "./viewer.js";

load(async () => {
  const openCase = new OpenCase(await api("GET", `/cases/${$("patient").dataset.case}`));
  const feedback = new Feedback(openCase);
  const viewer = new Viewer(openCase, feedback);
  const ballot = new Ballot(openCase, feedback, viewer);
  showStudy(openCase, viewer);
  showAnswer(openCase, viewer);
  showPriors(openCase, viewer);

  openCase.watch((record) => {
    const acts = rulings(openCase, ballot);
    fill(
      $("readers"),
      el("h2", {}, "Readers"),
      readers(record),
      acts.length > 0 && el("div", { className: "row" }, acts),
    );
    $("readers").hidden = false;
    attempt(() => showCaseActions(openCase));
  });

  const next = () => openCase.record.reading.can_vote && attempt(() => openNextUnread(openCase));
  $("next-unread").addEventListener("click", next);
  bindShortcuts({ viewer, ballot, next, leave: () => openWorklist(openCase) });
});
