// Another scan of the patient beside this one. The two scroll together by their place in the lungs.

import { attempt } from "../actions.js";
import { api } from "../api.js";
import { studyDate } from "../case-words.js";
import { $ } from "../dom.js";
import { AxialPane } from "./axial.js";

const TITLES = { earlier: "Earlier scan", later: "Later scan", unknown: "Other scan" };

const dated = (title, { study_date }) => [title, studyDate(study_date)].filter(Boolean).join(", ");

export class Comparison {
  /** The case that is open beside this one, or on its way. */
  priorId = null;
  pane;
  #case;
  #axial;
  #opened;
  #listeners = [];
  #linked = true;
  #following = false;
  #shift = 0; // Set by hand, in heights of the lungs.

  /** `opened()` is called when a scan opens. */
  constructor(openCase, axial, display, opened) {
    [this.#case, this.#axial, this.#opened] = [openCase, axial, opened];
    this.pane = new AxialPane("prior-", display);
    this.pane.extras = () => ({
      title: dated(TITLES[this.#prior.order], this.#prior),
      notes: [!this.#linked ? "Scrolls alone" : this.#shift !== 0 && "Aligned by hand"],
      unanswered: this.#prior.model_hidden,
    });
    axial.watch(() => this.#follow(axial, this.pane, this.#shift));
    this.pane.watch(() => this.#follow(this.pane, axial, -this.#shift));
    $("compare").addEventListener("click", () => this.toggle());
    $("linked").addEventListener("click", () => this.#link(!this.#linked));
    openCase.watch(({ priors = [] }) => {
      $("compare").hidden = !priors.length;
      if (!this.#prior) this.close();
      else if (this.#shown && this.pane.volume.record.model_hidden && !this.#prior.model_hidden)
        this.#open(this.priorId);
    });
  }

  /** This scan's title, while another is beside it. */
  get ownTitle() {
    return this.#shown && dated("This scan", this.#case.record);
  }

  /** Call `listener()` when a scan opens or closes. */
  watch(listener) {
    this.#listeners.push(listener);
  }

  /** Without an id, the latest earlier scan opens, or the open one closes. */
  toggle(id = this.priorId ?? this.#nearestId) {
    if (id === this.priorId) this.close();
    else if (id) this.#open(id);
  }

  close() {
    this.pane.close();
    this.#show(null);
  }

  /** Undo an alignment by hand. */
  reset() {
    if (!this.#shown) return;
    this.#shift = 0;
    this.#follow(this.#axial, this.pane, 0);
  }

  get #shown() {
    return !this.pane.element.hidden;
  }

  get #prior() {
    return this.#case.record.priors?.find(({ id }) => id === this.priorId);
  }

  get #nearestId() {
    const { priors = [] } = this.#case.record;
    return (priors.findLast(({ order }) => order === "earlier") ?? priors[0])?.id;
  }

  async #open(id) {
    // Until the new pixels come the pane stays shut, so that one scan never shows under another's date.
    this.pane.close();
    this.#show(id);
    const record = await attempt(() => api("GET", `/cases/${id}`));
    if (this.priorId !== id) return;
    if (!record) return this.close();
    this.#opened();
    this.pane.open(record);
    this.#show(id, true);
    this.#linked = true;
    this.reset();
    this.#link(true);
    $("panes").scrollIntoView({ block: "nearest" });
  }

  #show(id, ready = false) {
    this.priorId = id;
    this.pane.element.hidden = $("linked").hidden = !ready;
    $("compare").setAttribute("aria-pressed", id !== null);
    this.#axial.redraw();
    for (const listener of this.#listeners) listener();
  }

  /** Two scans that were moved apart stay so: a scan of part of the lungs needs that. */
  #link(linked) {
    const [own, other] = [this.#axial, this.pane];
    const place = own.volume.placeOf(own.index);
    if (linked && other.volume.indexAt(place + this.#shift) !== other.index)
      this.#shift = other.volume.placeOf(other.index) - place;
    this.#linked = linked;
    $("linked").setAttribute("aria-pressed", linked);
    other.redraw();
  }

  #follow(leader, follower, shift) {
    if (!this.#shown || !this.#linked || this.#following) return;
    this.#following = true;
    follower.goTo(follower.volume.indexAt(leader.volume.placeOf(leader.index) + shift));
    this.#following = false;
  }
}
