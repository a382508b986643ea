// Small SVG charts.

import { svgElement } from "./dom.js";
import { count, figure } from "./format.js";

const WIDTH = 240;
const HEIGHT = 120;
const PLOT = { left: 48, right: WIDTH - 4, top: 6, bottom: HEIGHT - 16 };

function chart(description, attributes, marks) {
  const named = { class: "chart", role: "img", "aria-label": description };
  return svgElement("svg", { ...named, ...attributes }, ...marks);
}

const scale = (low, high, from, to) => (value) =>
  high > low ? from + ((value - low) / (high - low)) * (to - from) : (from + to) / 2;

const text = (x, y, anchor, words) => svgElement("text", { x, y, "text-anchor": anchor }, words);

/** One bar for each value, stretched to the element's size. `explain` gives a bar's tooltip. */
export function barChart(description, values, explain) {
  const top = Math.max(1, ...values);
  const bars = values.map((value, index) => {
    const box = { x: index, y: top - value, width: 0.75, height: value };
    return svgElement("rect", box, svgElement("title", {}, explain(value, index)));
  });
  const stretch = { viewBox: `0 0 ${values.length} ${top}`, preserveAspectRatio: "none" };
  return chart(description, stretch, bars);
}

/**
 * Curves are {name, points}, whose [x, y] have y > 0: its axis is logarithmic. The name is also
 * the class that colours the curve. `marker` is an x to point out, if any.
 */
export function curveChart(description, curves, marker) {
  const all = curves.flatMap((curve) => curve.points);
  const range = (values) => [Math.min(...values), Math.max(...values)];
  const [first, last] = range(all.map(([x]) => x));
  const [low, high] = range(all.map(([, y]) => Math.log(y)));
  const across = scale(first, last, PLOT.left, PLOT.right);
  const up = scale(low, high, PLOT.bottom, PLOT.top);

  const marks = [low, (low + high) / 2, high].flatMap((level) => [
    svgElement("line", { x1: PLOT.left, x2: PLOT.right, y1: up(level), y2: up(level) }),
    text(PLOT.left - 4, up(level) + 3, "end", figure(Math.exp(level))),
  ]);
  marks.push(text(PLOT.left, HEIGHT - 3, "start", count(first)));
  marks.push(text(PLOT.right, HEIGHT - 3, "end", count(last)));
  if (marker >= first && marker <= last) {
    const x = across(marker);
    marks.push(svgElement("line", { class: "marker", x1: x, x2: x, y1: 0, y2: PLOT.bottom }));
  }
  for (const { name, points } of curves) {
    const placed = points.map(([x, y]) => [across(x), up(Math.log(y))]);
    const [cx, cy] = placed.at(-1);
    marks.push(svgElement("polyline", { class: name, points: placed.join(" ") }));
    marks.push(svgElement("circle", { class: name, cx, cy, r: 2 }));
  }
  return chart(description, { viewBox: `0 0 ${WIDTH} ${HEIGHT}` }, marks);
}
