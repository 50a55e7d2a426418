// A case's heatmaps as pictures. Grad-CAM comes as one small grid a slice, all at once; the other methods are
// computed by a worker for the slice on which the reader stops.

import { api, request } from "../api.js";
import { colourise } from "../heat-colours.js";
import { caseUrl } from "../opacities.js";

const SIDE = 192; // Heat is enlarged before it is coloured: blending colours would give ones that are not on the legend.
const FAINTEST = 8; // Of 255. Less heat than this can't be seen, and the image says so.
const REST_MS = 200;
const KEPT = 24;

function blank(width, height) {
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  canvas.getContext("2d", { willReadFrequently: true });
  return canvas;
}

function coloured(grey, canvas) {
  const context = canvas.getContext("2d");
  context.globalCompositeOperation = "copy";
  context.drawImage(grey, 0, 0, canvas.width, canvas.height);
  return colourise(canvas);
}

export class Heat {
  #record;
  #arrived;
  #grids = new Map();
  #computed = new Map();
  #painted = { picture: blank(SIDE, SIDE) };
  #resting;
  #computing = false;

  constructor(record, arrived) {
    this.#record = record;
    this.#arrived = arrived;
  }

  /** {picture, crop, cold}; {waiting} or {error} where there is none yet; null for a slice with no lung. */
  layer(index, label, method) {
    if (!this.#record.slices[index].label) return null;
    return method === "gradcam" ? this.#fromGrid(index, label) : this.#fromWorker(index, label, method);
  }

  forgetFailures() {
    for (const known of [this.#grids, this.#computed])
      for (const [key, { error }] of known) if (error) known.delete(key);
  }

  async #fetchInto(known, key, fetching) {
    known.set(key, { waiting: true });
    known.set(key, await fetching.catch((error) => ({ error })));
    this.#arrived();
  }

  #fromGrid(index, label) {
    if (!this.#grids.has(label)) {
      const grids = api("GET", `${caseUrl(this.#record)}/heat?${new URLSearchParams({ label })}`);
      this.#fetchInto(
        this.#grids,
        label,
        grids.then((slices) => ({ slices })),
      );
    }
    const all = this.#grids.get(label);
    const heat = all.slices?.[index];
    if (!heat) return all.slices ? null : all;
    if (this.#painted.heat !== heat) {
      const values = Uint32Array.from(atob(heat.grid), (byte) => 0xff000000 | byte.charCodeAt(0));
      const grey = blank(heat.size, heat.size);
      grey
        .getContext("2d")
        .putImageData(new ImageData(new Uint8ClampedArray(values.buffer), heat.size), 0, 0);
      const cold = values.every((value) => (value & 0xff) < FAINTEST);
      this.#painted = { heat, cold, crop: heat.crop, picture: coloured(grey, this.#painted.picture) };
    }
    return this.#painted;
  }

  #fromWorker(index, label, method) {
    const slice = this.#record.slices[index];
    const url = `${slice.heatmap_url}?${new URLSearchParams({ label, method })}`;
    if (this.#computed.has(url)) return this.#computed.get(url);
    clearTimeout(this.#resting);
    this.#resting = setTimeout(() => {
      if (this.#computing) return;
      if (this.#computed.size >= KEPT) this.#computed.delete(this.#computed.keys().next().value);
      this.#computing = true;
      this.#fetchInto(
        this.#computed,
        url,
        this.#compute(url, slice).finally(() => (this.#computing = false)),
      );
    }, REST_MS);
    return { waiting: true };
  }

  async #compute(url, { rows, columns }) {
    let response;
    // The server itself waits for the worker before it answers 202.
    do response = await request(url);
    while (response.status === 202);
    const grey = await createImageBitmap(await response.blob(), { colorSpaceConversion: "none" });
    return { picture: coloured(grey, blank(columns, rows)), crop: [0, 0, rows, columns] };
  }
}
