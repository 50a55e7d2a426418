// The case being read: its latest body from the API, and the changes on their way there.

import { api } from "../api.js";

export class OpenCase {
  #listeners = [];
  #queue = Promise.resolve();
  #pending = 0;

  constructor(record) {
    this.record = record;
    addEventListener("beforeunload", (event) => this.#pending && event.preventDefault());
  }

  /** Call `listener(record)` now and after each change. */
  watch(listener) {
    this.#listeners.push(listener);
    listener(this.record);
  }

  /** Calls go one after another, so the last key pressed is the one that stands. Each answers with the case. */
  send(method, part, body) {
    this.#pending++;
    const sent = this.#queue
      .then(() => api(method, `/cases/${this.record.id}${part}`, body))
      .finally(() => this.#pending--)
      .then((record) => this.#replace(record));
    this.#queue = sent.catch((error) => error);
    return sent;
  }

  reload = () => this.send("GET", "");

  /** Resolves, once nothing is on its way, to whether what was on its way arrived. */
  async settled() {
    let failure;
    while (this.#pending) failure = (await this.#queue) ?? failure;
    return !failure;
  }

  #replace(record) {
    // Slices that came later renumber the others.
    if (record.slices.length !== this.record.slices.length) return location.reload();
    this.record = record;
    for (const listener of this.#listeners) listener(record);
  }
}
