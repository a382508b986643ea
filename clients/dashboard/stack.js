// A job's images as a stack with an axis for each counter that varies, and for depth.

const COUNTERS = ["slice", "contrast", "phase", "repetition", "set", "average", "series"];

/** The two of x, y and z that an image is shown along. A volume may be one pixel wide or high. */
export function planeAxes([width, height, depth]) {
  if (depth > 1 && width === 1) return [1, 2];
  if (depth > 1 && height === 1) return [0, 2];
  return [0, 1];
}

/** How many planes there are to page through in an image. */
const depthOf = ({ size }) => (planeAxes(size)[1] === 1 ? size[2] : 1);

const middle = (length) => Math.floor(length / 2);

export class Stack {
  #images = [];
  #counters = new Map(); // name: its values in order
  #moved = false;
  #depth = 0;
  image = null;

  /** Opens on the middle slice, and stays where the user has put it as further images come. */
  setImages(images) {
    this.#images = images;
    const places = new Set(images.map((image) => COUNTERS.map((name) => image[name]).join()));
    const names = places.size === images.length ? COUNTERS : ["index"];
    const values = (name) => [...new Set(images.map((image) => image[name]))].sort((a, b) => a - b);
    const counters = names.map((name) => [name, values(name)]);
    this.#counters = new Map(counters.filter(([, distinct]) => distinct.length > 1));
    if (this.#moved && images[this.image.index]) return;

    this.image = images[0];
    const slices = this.#counters.get("slice");
    if (slices) this.#goToCounter("slice", slices[middle(slices.length)]);
    this.#depth = middle(depthOf(this.image));
  }

  /** The plane to ask for, or null where the image is one plane. */
  get z() {
    return depthOf(this.image) > 1 ? this.#depth : null;
  }

  /** Each is {name, length, position}. The wheel and the arrow keys move along the first. */
  get axes() {
    const depth = { name: "depth", length: depthOf(this.image), position: this.#depth };
    const counters = [...this.#counters].map(([name, values]) => ({
      name,
      length: values.length,
      position: values.indexOf(this.image[name]),
    }));
    return depth.length > 1 ? [depth, ...counters] : counters;
  }

  move(name, position) {
    this.#moved = true;
    if (name === "depth") this.#depth = position;
    else this.#goToCounter(name, this.#counters.get(name)[position]);
    this.#depth = Math.min(this.#depth, depthOf(this.image) - 1);
  }

  // A scan need not hold every combination, so take the image that keeps the most other counters.
  #goToCounter(name, value) {
    const likeness = (image) =>
      COUNTERS.filter((other) => image[other] === this.image[other]).length;
    this.image = this.#images
      .filter((image) => image[name] === value)
      .reduce((best, image) => (likeness(image) > likeness(best) ? image : best));
  }
}
