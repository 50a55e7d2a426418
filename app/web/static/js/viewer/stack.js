// The slices' stored values, fetched ahead of the reader: nearest to the shown slice first.

import { request } from "../api.js";

const PARALLEL = 4; // A browser opens six connections to a host; votes and heat need the others.
const BUDGET = 768 * 2 ** 20; // Bytes of pixels held at once: about 1,500 slices of 512 × 512.

export class Stack {
  /** It grows with each slice that comes. */
  arrivals = 0;
  #slices;
  #arrived;
  #reach;
  #pixels = new Map();
  #failures = new Map();
  #fetching = new Set();
  #centre = 0;
  #closed = false;

  /** `arrived(index)` is called when a slice has come, or has failed to. */
  constructor(slices, arrived) {
    this.#slices = slices;
    this.#arrived = arrived;
    const largest = Math.max(...slices.map(({ rows, columns }) => rows * columns * 2));
    const room = Math.floor(BUDGET / largest);
    this.#reach = room >= slices.length ? slices.length : Math.max(1, room >> 1);
  }

  /** Rows × columns values of Int16, or undefined while they are on their way. */
  pixels(index) {
    return this.#pixels.get(index);
  }

  failureIn(first, last) {
    for (const [index, error] of this.#failures) if (index >= first && index <= last) return error;
  }

  /** Fetch no more, and let the pixels go. */
  close() {
    this.#closed = true;
    this.#pixels.clear();
  }

  get loaded() {
    return this.#pixels.size;
  }

  moveTo(index) {
    this.#centre = index;
    this.#failures.clear();
    if (this.#pixels.size > 2 * this.#reach) {
      for (const held of this.#pixels.keys())
        if (Math.abs(held - index) > this.#reach) this.#pixels.delete(held);
    }
    // The shown slice does not queue behind the prefetching.
    if (this.#wanted(index) && this.#fetching.size <= PARALLEL) this.#fetch(index);
    this.#prefetch();
  }

  #wanted(index) {
    return (
      index in this.#slices &&
      !this.#pixels.has(index) &&
      !this.#fetching.has(index) &&
      !this.#failures.has(index)
    );
  }

  #prefetch() {
    const reach = Math.min(this.#reach, this.#slices.length);
    for (let distance = 0; distance <= reach && this.#fetching.size < PARALLEL; distance++) {
      for (const index of [this.#centre + distance, this.#centre - distance]) {
        if (this.#wanted(index) && this.#fetching.size < PARALLEL) this.#fetch(index);
      }
    }
  }

  async #fetch(index) {
    this.#fetching.add(index);
    try {
      const response = await request(this.#slices[index].pixels_url);
      this.#pixels.set(index, new Int16Array(await response.arrayBuffer()));
      this.arrivals++;
    } catch (error) {
      this.#failures.set(index, error);
    }
    this.#fetching.delete(index);
    if (this.#closed) return;
    this.#arrived(index);
    // After a failure the next move starts it again, so a server that is down is not asked for every slice.
    if (!this.#failures.has(index)) this.#prefetch();
  }
}
