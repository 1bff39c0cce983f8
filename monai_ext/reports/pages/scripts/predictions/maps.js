// En-face maps under the ETDRS grid, in mm from its centre. B-scan 0 is at the top, unless it is known to be inferior.
"use strict";

const UNKNOWN = -32768;
const MAP_ROWS = 256;
const EMPTY_COLOUR = [11, 14, 20];
const RING_RADII = [0.5, 1.5, 3];
const SIDES = [[1, 0], [0, 1], [-1, 0], [0, -1]];  // In the order of the grid's fields: right, bottom, left, top.
const FIELD_CENTRES = [[0, 0], ...[1, 2.1].flatMap((radius) => SIDES.map(([x, y]) => [radius * x, radius * y]))];

const unpackMap = (text) => Float32Array.from(unpack(text, Int16Array), (value) => (value === UNKNOWN ? NaN : value));
const largestIn = (maps) => Math.max(0, ...maps.map((values) => values.reduce((most, value) => Math.max(most, Math.abs(value) || 0), 0)));
const upwards = (scan) => (scan.first_bscan === "inferior" ? 1 : -1);

// The B-scan whose slab holds a place, or else the nearest one.
function bscanAt(grid, y) {
  return clamp(grid.y_edges.findLastIndex((edge) => edge <= y), 0, grid.y.length - 1);
}

// What is not measured is hatched. With `smooth`, values are interpolated from one B-scan to the next.
function paintMap(grid, values, colour, smooth) {
  const columns = values.length / grid.y.length;
  const [top, bottom] = [grid.y_edges[0], grid.y_edges.at(-1)];
  const rows = Math.max(MAP_ROWS, 2 * grid.y.length);
  const image = new ImageData(columns, rows);
  for (let row = 0; row < rows; row++) {
    const y = top + (row + 0.5) / rows * (bottom - top);
    const own = bscanAt(grid, y);
    const next = clamp(own + Math.sign(y - grid.y[own]), 0, grid.y.length - 1);
    const weight = smooth && grid.y[next] !== grid.y[own] ? (y - grid.y[own]) / (grid.y[next] - grid.y[own]) : 0;
    for (let column = 0; column < columns; column++) {
      const [value, neighbour] = [values[own * columns + column], values[next * columns + column]];
      const stripe = 25 * (column / columns + row / rows) % 1 < 0.25;
      const hatching = stripe ? [110, 118, 129] : [190, 196, 204];
      const pixel = Number.isNaN(value) ? hatching : colour(Number.isNaN(neighbour) ? value : value + weight * (neighbour - value));
      image.data.set([...pixel, 255], 4 * (row * columns + column));
    }
  }
  const canvas = element("canvas", { width: columns, height: rows });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas.toDataURL();
}

function etdrsGrid(scan) {
  const foveal = scan.centre !== "scan";
  return [
    RING_RADII.map((r) => shape("circle", { r })),
    [45, 135, 225, 315].map((angle) => shape("line", { x1: RING_RADII[0], x2: RING_RADII[2], transform: `rotate(${angle})` })),
    foveal && shape("path", { class: "fovea", d: "M-.1 0H.1M0 -.1V.1" }),
  ];
}

class EnFaceMap {
  // `values` lie on `grid`, and `colour(value)` paints them. `numbers` are written into the nine fields.
  // `describe(value)` is shown under the pointer, and a click calls `choose(bscan)`.
  constructor({ scan, grid, values, colour, caption, describe, choose, key = null, numbers = null, smooth = false, light = false }) {
    Object.assign(this, { grid, values });
    const flip = -upwards(scan);
    const [left, right] = grid.x_edges;
    const [top, bottom] = [grid.y_edges[0], grid.y_edges.at(-1)];
    this.line = shape("line", { class: "current", x1: left, x2: right });
    this.content = shape("g", { transform: `scale(1 ${flip})` },
      shape("image", { x: left, y: top, width: right - left, height: bottom - top, preserveAspectRatio: "none", href: paintMap(grid, values, colour, smooth) }),
      etdrsGrid(scan), this.line);

    // Text is set large and scaled down, since browsers enlarge tiny fonts.
    const text = ([x, y], kind, words) => shape("text", { class: kind, transform: `translate(${x} ${flip * y}) scale(.01)` }, words);
    const sides = SIDES.map(([x, y], side) => {
      const initial = scan.sectors?.[5 + side]?.split("_")[1][0].toUpperCase();
      return initial && text([2.78 * x, 2.78 * y], "side", initial);
    });
    const figures = numbers?.map((value, field) => text(field ? FIELD_CENTRES[field] : [0, 0.24 * flip], "figure", format(value, 0)));

    const [x0, x1] = [Math.min(left, -3), Math.max(right, 3)];
    const [y0, y1] = [Math.min(flip * top, flip * bottom, -3), Math.max(flip * top, flip * bottom, 3)];
    const onclick = (event) => choose(bscanAt(grid, placeIn(this.content, event).y));
    const svg = shape("svg", { viewBox: `${x0} ${y0} ${x1 - x0} ${y1 - y0}`, role: "img", onclick }, this.content, sides, figures);
    addTip(svg, (event) => this.describe(placeIn(this.content, event), describe));
    this.node = element("figure", { class: light ? "map light" : "map" }, element("figcaption", {}, caption), svg, key);
  }

  describe({ x, y }, describeValue) {
    const { x_edges: [left, right], y_edges: yEdges, ascans: [first, stop] } = this.grid;
    if (x < left || x >= right || y < yEdges[0] || y >= yEdges.at(-1)) return ["Not scanned"];
    const across = (x - left) / (right - left);
    const columns = this.values.length / this.grid.y.length;
    const bscan = bscanAt(this.grid, y);
    const value = this.values[bscan * columns + Math.floor(across * columns)];
    return [Number.isNaN(value) ? "Not measured" : describeValue?.(value), `A-scan ${first + Math.floor(across * (stop - first))}, B-scan ${bscan}`];
  }

  mark(bscan) {
    this.line.setAttribute("transform", `translate(0 ${this.grid.y[bscan]})`);
  }
}
