// Window and level: stored values to grey.

/** The window that shows a picture as it was sent; a picture has no Hounsfield units. */
export function pictureWindow(pixels) {
  let [low, high] = [pixels[0], pixels[0]];
  for (let at = 1; at < pixels.length; at++) {
    low = Math.min(low, pixels[at]);
    high = Math.max(high, pixels[at]);
  }
  if (low >= 0 && high <= 255) [low, high] = [0, 255];
  return { width: high - low + 1, level: (low + high + 1) / 2 };
}

const table = new Uint32Array(2 ** 16);
let tabulated = null;

/** Write opaque grey pixels into `image`, by DICOM's linear function (PS3.3 C.11.2.1.2). */
export function applyWindow(pixels, { width, level }, image) {
  if (tabulated !== `${width}/${level}`) {
    for (let value = -(2 ** 15); value < 2 ** 15; value++) {
      const share = (value - (level - 0.5)) / Math.max(width - 1, 1e-6) + 0.5;
      const grey = Math.round(255 * Math.min(1, Math.max(0, share)));
      table[value & 0xffff] = 0xff000000 | (grey * 0x010101);
    }
    tabulated = `${width}/${level}`;
  }
  const out = new Uint32Array(image.data.buffer);
  for (let at = 0; at < pixels.length; at++) out[at] = table[pixels[at] & 0xffff];
}
