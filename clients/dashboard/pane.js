// One picture in the viewer, drawn from the pixels' own values so that windowing loses nothing.

import { element, setText } from "./dom.js";
import { figure } from "./format.js";
import { planeAxes } from "./stack.js";

const ERROR_GAIN = 5;
const DIRECTIONS = ["read_dir", "phase_dir", "slice_dir"];

export const VIEW_NAMES = {
  magnitude: "Reconstructed",
  "zero-filled": "Zero-filled",
  mask: "Mask",
  reference: "Reference",
  error: "Error",
};

/** The side of the patient that a direction leads away from, in DICOM's coordinates. */
function sideBehind(direction) {
  return direction
    .map((part, axis) => ({ weight: Math.abs(part), side: (part > 0 ? "RAF" : "LPH")[axis] }))
    .filter(({ weight }) => weight > 0.25)
    .sort((a, b) => b.weight - a.weight)
    .map(({ side }) => side)
    .join("");
}

// A file without geometry gets the plain axes, and a letter on the wrong side is worse than none.
const hasDirections = (image) => !DIRECTIONS.every((name, axis) => image[name][axis] === 1);

export class Pane {
  #canvas = element("canvas", { role: "img" });
  #title = element("span", { className: "cut" });
  #window = element("span", { className: "quiet cut" });
  #size = element("span", { className: "quiet cut" });
  #left = element("span", { className: "left" });
  #top = element("span", { className: "top" });
  #picture = element("div", { className: "picture" }, this.#canvas, this.#left, this.#top);
  #view;
  #pixels;

  node = element(
    "figure",
    { className: "pane" },
    element("figcaption", { className: "line" }, this.#title, this.#window),
    element("div", { className: "frame" }, this.#picture),
    element("div", { className: "line" }, this.#size),
  );

  /** `image` is the API's JSON, with the pixels of one plane. */
  constructor(view, image) {
    this.#view = view;
    this.#pixels = Float32Array.from(image.pixels);
    const axes = planeAxes(image.size);
    const [columns, rows] = axes.map((axis) => image.size[axis]);
    const [width, height] = axes.map((axis) => image.field_of_view[axis]);
    const anatomy = view !== "mask";
    const measured = anatomy && width > 0 && height > 0;
    const name = view === "error" ? `Error × ${ERROR_GAIN}` : VIEW_NAMES[view];

    Object.assign(this.#canvas, { width: columns, height: rows, ariaLabel: name });
    this.#canvas.classList.toggle("sharp", !anatomy);
    this.#picture.style.setProperty("--aspect", measured ? width / height : columns / rows);
    setText(this.#title, name);
    const extent = measured ? `, ${figure(width)} × ${figure(height)} mm` : "";
    setText(this.#size, `${columns} × ${rows}${extent}`);
    if (!anatomy || !hasDirections(image)) return;
    setText(this.#left, sideBehind(image[DIRECTIONS[axes[0]]]));
    setText(this.#top, sideBehind(image[DIRECTIONS[axes[1]]]));
  }

  /** The window's width and level are in the pixels' units. */
  draw(width, level) {
    if (this.#view === "mask") {
      this.#paint(0, 1.5);
    } else if (this.#view === "error") {
      this.#paint(0, width / ERROR_GAIN);
    } else {
      this.#paint(level - width / 2, width);
      setText(this.#window, `W ${figure(width)}  L ${figure(level)}`);
    }
  }

  #paint(black, width) {
    const picture = new ImageData(this.#canvas.width, this.#canvas.height);
    const { data } = picture;
    const gain = 255 / width;
    for (let from = 0, to = 0; to < data.length; from++, to += 4) {
      data[to] = data[to + 1] = data[to + 2] = (this.#pixels[from] - black) * gain;
      data[to + 3] = 255;
    }
    this.#canvas.getContext("2d").putImageData(picture, 0, 0);
  }
}
