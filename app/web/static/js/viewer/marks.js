// Lines, rings and crosshairs over a picture. They are drawn in screen pixels, so zoom never thickens them.

const HALO = "#000a";
const YELLOW = "#ffe066";
const RING = 18;
const GAP = 14; // The crosshair leaves its own point in view.
const FAR = 1e4;

function pathOf({ lines = [], open, ring, cross }, onScreen) {
  const path = new Path2D();
  for (const points of lines) {
    path.moveTo(...onScreen(points[0]));
    for (const point of points) path.lineTo(...onScreen(point));
    if (!open) path.lineTo(...onScreen(points[0]));
  }
  if (ring) path.arc(...onScreen(ring), RING, 0, 2 * Math.PI);
  if (cross) {
    const [x, y] = onScreen(cross);
    for (const sign of [-1, 1]) {
      path.addPath(new Path2D(`M${x + sign * GAP} ${y}h${sign * FAR}M${x} ${y + sign * GAP}v${sign * FAR}`));
    }
  }
  return path;
}

/**
 * `mark` is {colour, lines | ring | cross, open, dashed, thin, text}, with points in the picture's pixels.
 * `placement` takes those to the context's.
 */
export function drawMark(context, mark, { a, d, e, f }) {
  const onScreen = ([x, y]) => [a * x + e, d * y + f];
  const [path, colour] = [pathOf(mark, onScreen), mark.colour ?? YELLOW];
  const stroke = (strokeStyle, lineWidth) => Object.assign(context, { strokeStyle, lineWidth }).stroke(path);
  context.lineJoin = "bevel";
  context.setLineDash(mark.dashed ? [6, 4] : []);
  // An outline may have thousands of points, and a line of one pixel is several times quicker to draw.
  const thin = mark.thin || mark.cross;
  if (!thin) stroke(HALO, 4);
  stroke(colour, thin ? 1 : 2);
  if (mark.text) {
    const [x, y] = onScreen(mark.lines[0].at(-1));
    Object.assign(context, { font: "600 13px Inter, system-ui, sans-serif", strokeStyle: "#000", lineWidth: 4 });
    const left = Math.min(x + 8, context.canvas.clientWidth - context.measureText(mark.text).width - 4);
    context.fillStyle = colour;
    context.strokeText(mark.text, left, y - 8);
    context.fillText(mark.text, left, y - 8);
  }
}
