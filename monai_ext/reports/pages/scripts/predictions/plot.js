// A figure over an eye's visits.
"use strict";

const PLOT = { width: 240, height: 150, left: 38, right: 16, top: 8, bottom: 22 };
const LETTER_WIDTH = 7;

// Round numbers that span the values.
function axisTicks(low, high) {
  const rough = (high - low || 1) / 3;
  const step = [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(rough))).find((size) => size >= rough);
  const first = Math.floor(low / step);
  const count = Math.max(1, Math.ceil(high / step) - first) + 1;
  return Array.from({ length: count }, (_, tick) => Number(((first + tick) * step).toPrecision(6)));
}

// The visits' names, as far as there is room for them.
function timeLabels(points, x) {
  let taken = -Infinity;
  return points.map(({ time, label }) => {
    const reach = label.length * LETTER_WIDTH / 2;
    const middle = clamp(x(time), reach, PLOT.width - reach);
    if (middle - reach < taken) return null;
    taken = middle + reach + LETTER_WIDTH;
    return shape("text", { x: middle, y: PLOT.height - 6, "text-anchor": "middle" }, label);
  });
}

// Each point has a `time`, a `label`, a `value` that may be null, and is `hollow` or not.
// The axis takes in the values of `span`, so that a trifle does not fill the plot.
function plot(caption, colour, points, span) {
  const values = [...points.map(({ value }) => value).filter((value) => value != null), ...span];
  const ticks = axisTicks(Math.min(...values), Math.max(...values));
  const [start, end] = [points[0].time, points.at(-1).time];
  const [right, bottom] = [PLOT.width - PLOT.right, PLOT.height - PLOT.bottom];
  const x = (time) => PLOT.left + 8 + (time - start) / (end - start || 1) * (right - PLOT.left - 8);
  const y = (value) => bottom - (value - ticks[0]) / (ticks.at(-1) - ticks[0]) * (bottom - PLOT.top);

  // The line breaks at a visit without a figure.
  const d = points.map(({ time, value }, at) => (value == null ? "" : `${points[at - 1]?.value == null ? "M" : "L"}${x(time)} ${y(value)}`));
  return element("figure", { class: "plot" }, element("figcaption", {}, caption),
    shape("svg", { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "img" },
      ticks.map((tick) => [
        shape("line", { x1: PLOT.left, x2: right, y1: y(tick), y2: y(tick) }),
        shape("text", { x: PLOT.left - 4, y: y(tick) + 4, "text-anchor": "end" }, tick),
      ]),
      timeLabels(points, x),
      shape("path", { d: d.join(""), stroke: rgb(colour) }),
      points.filter(({ value }) => value != null).map(({ time, value, label, hollow }) =>
        shape("circle", { cx: x(time), cy: y(value), r: 3.5, class: hollow ? "hollow" : null, fill: rgb(colour) },
          shape("title", {}, `${label}: ${format(value)}`)))));
}
