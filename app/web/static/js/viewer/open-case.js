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

  /** Steps run one after another, so the last key pressed is the one that stands. Each gets its own `send`. */
  inTurn(step) {
    this.#pending++;
    const done = this.#queue.then(() => step(this.#call)).finally(() => this.#pending--);
    this.#queue = done.then(
      () => null,
      (error) => error,
    );
    return done;
  }

  /** One call that answers with the case. */
  send = (method, part, body) => this.inTurn((send) => send(method, part, body));

  reload = () => this.send("GET", "");

  /** Resolves, once nothing is on its way, to whether what was on its way arrived. */
  async settled() {
    let failure;
    while (this.#pending) failure = (await this.#queue) ?? failure;
    return !failure;
  }

  /** After a conflict, the page shows the case as it is now. */
  #call = async (method, part, body) => {
    const address = `/cases/${this.record.id}`;
    try {
      this.#replace(await api(method, address + part, body));
    } catch (error) {
      if (error.status === 409) this.#replace(await api("GET", address));
      throw error;
    }
  };

  #replace(record) {
    // Slices that came later renumber the others.
    if (record.slices.length !== this.record.slices.length) return this.settled().then(() => location.reload());
    this.record = record;
    for (const listener of this.#listeners) listener(record);
  }
}
