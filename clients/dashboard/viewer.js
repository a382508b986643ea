// The reconstructed image, with another view beside it under the same window.

import { get, jobPath } from "./api.js";
import { byId, element, setText, showText } from "./dom.js";
import { capitalised } from "./format.js";
import { coalesced } from "./pace.js";
import { Pane, VIEW_NAMES } from "./pane.js";
import { Stack } from "./stack.js";

const RELIST_MILLISECONDS = 500;
const PIXELS_PER_WINDOW = 400; // of dragging
const KEY_STEP = 0.05;
const WHEEL_STEP = 50;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const NO_IMAGE = {
  queued: "Waiting for its turn.",
  running: "Reconstructing. Each image appears when it is finished.",
  done: "This job made no images. A noise measurement makes none.",
  failed: "A failed job shows no images.",
  cancelled: "This job was cancelled.",
};

export class Viewer {
  // What belongs to one job: {job, stack, views, top}. An answer for an earlier one is dropped.
  #shown = null;
  #beside = "zero-filled";
  #panes = [];
  #adjusted = false;
  #wheel = 0;
  #onImage;
  #relist = coalesced(
    () => this.#list(),
    RELIST_MILLISECONDS,
    (error) => this.#fail(error),
  );
  #reload = coalesced(
    () => this.#load(),
    0,
    (error) => this.#fail(error),
  );

  /** `onImage` gets the index of each image that is shown. */
  constructor(onImage) {
    this.#onImage = onImage;
    const panes = byId("panes");
    panes.onpointerdown = (event) => panes.setPointerCapture(event.pointerId);
    panes.onpointermove = ({ pointerId, movementX, movementY }) => {
      if (!panes.hasPointerCapture(pointerId)) return;
      this.#adjust(movementX / PIXELS_PER_WINDOW, movementY / PIXELS_PER_WINDOW);
    };
    panes.ondblclick = byId("reset").onclick = () => this.#resetWindow();
    panes.onkeydown = (event) => this.#key(event);
    panes.addEventListener("wheel", (event) => this.#turn(event), { passive: false });
    byId("window").oninput = byId("level").oninput = () => this.#adjust(0, 0);
    byId("views").onchange = ({ target }) => {
      this.#beside = target.value;
      this.#reload();
    };
    byId("axes").oninput = ({ target }) => this.#move(target.name, target.valueAsNumber);
  }

  /** With null, lets go of the job. */
  show(job) {
    const before = this.#shown?.job;
    const viewable = ["running", "done"].includes(job?.state) && job.progress.images_done > 0;
    if (job?.id !== before?.id || !viewable) {
      this.#shown = null;
      this.#replacePanes([], viewable ? "Loading." : NO_IMAGE[job?.state]);
    }
    if (!viewable) return;
    const fresh = !this.#shown;
    if (fresh) {
      this.#shown = { stack: new Stack(), views: [], top: 0 };
      this.#resetWindow();
    }
    this.#shown.job = job;
    const grown = job.progress.images_done !== before?.progress.images_done;
    if (fresh || grown || job.state !== before.state) this.#relist();
  }

  /** The query and the path of the reconstructed picture as it is shown, if there is one. */
  get picture() {
    const { job, stack } = this.#shown ?? {};
    if (!stack?.image) return null;
    const [window, level] = this.#window;
    const path = jobPath(job.id, `/images/${stack.image.index}.png`);
    return { path, query: { z: stack.z, window, level } };
  }

  async #list() {
    const shown = this.#shown;
    if (!shown) return;
    const { images, views } = await get(jobPath(shown.job.id, "/images"));
    if (shown !== this.#shown) return;
    // A later image may be listed before its other views are written.
    shown.stack.setImages(images.slice(0, shown.job.progress.images_done));
    shown.views = Object.keys(VIEW_NAMES).filter((view) => views.includes(view));
    this.#reload();
  }

  async #load() {
    const shown = this.#shown;
    if (!shown?.stack.image) return;
    const { job, stack } = shown;
    const { axes, z } = stack;
    const views = shown.views.filter((view) => view === "magnitude" || view === this.#beside);
    const path = jobPath(job.id, `/images/${stack.image.index}`);
    // A volume's mask is one plane, across its two phase-encoding directions.
    const fetchView = (view) => get(path, { view, z: view === "mask" ? null : z });
    const images = await Promise.all(views.map(fetchView));
    if (shown !== this.#shown) return;

    // The window only widens, so that a slice of noise is not shown as bright as the anatomy.
    if (!this.#adjusted) shown.top = Math.max(shown.top, images[0].window);
    this.#replacePanes(views.map((view, index) => new Pane(view, images[index])));
    this.#showChoices(shown.views, views.at(-1));
    this.#showAxes(axes);
    this.#onImage(images[0].index);
  }

  #fail(error) {
    if (!this.#shown) return;
    this.#shown = null;
    this.#replacePanes([], `The image could not be loaded: ${error.message}`);
  }

  #replacePanes(panes, reason) {
    this.#panes = panes;
    byId("panes").replaceChildren(...panes.map((pane) => pane.node));
    for (const id of ["viewer-tools", "panes", "viewer-axes"]) byId(id).hidden = !panes.length;
    showText(byId("no-image"), reason);
    this.#draw();
  }

  #showChoices(views, chosen) {
    const choices = byId("views");
    if (choices.name !== views.join()) {
      choices.name = views.join();
      const choice = (value) => {
        const name = value === "magnitude" ? "Alone" : VIEW_NAMES[value];
        return element("label", {}, element("input", { type: "radio", name: "view", value }), name);
      };
      choices.replaceChildren(...views.map(choice));
    }
    for (const radio of choices.elements) radio.checked = radio.value === chosen;
  }

  // The numbers are those of the picture on show; a slider that is held runs ahead of them.
  #showAxes(axes) {
    const box = byId("axes");
    const names = axes.map(({ name }) => name).join();
    if (box.dataset.names !== names) {
      box.dataset.names = names;
      const slider = ({ name }) => {
        const input = element("input", { type: "range", name });
        return element("label", {}, capitalised(name), input, element("output"));
      };
      box.replaceChildren(...axes.map(slider));
    }
    axes.forEach(({ length, position }, index) => {
      const [input, output] = box.children[index].children;
      input.max = length - 1;
      input.value = this.#shown.stack.axes[index]?.position ?? position;
      input.ariaValueText = `${position + 1} of ${length}`;
      setText(output, input.ariaValueText);
    });
  }

  #move(name, position) {
    this.#shown.stack.move(name, position);
    this.#reload();
  }

  #step(axis, steps) {
    if (!axis) return;
    this.#move(axis.name, Math.max(0, Math.min(axis.length - 1, axis.position + steps)));
  }

  #turn(event) {
    const [axis] = this.#shown.stack.axes;
    if (!axis || event.ctrlKey) return;
    event.preventDefault();
    this.#wheel += event.deltaY;
    if (Math.abs(this.#wheel) < WHEEL_STEP) return;
    this.#step(axis, Math.sign(this.#wheel));
    this.#wheel = 0;
  }

  #key(event) {
    const [across, down] = ARROWS[event.key] ?? [];
    const { axes } = this.#shown.stack;
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "0") this.#resetWindow();
    else if (across === undefined) return;
    else if (event.shiftKey) this.#adjust(across * KEY_STEP, down * KEY_STEP);
    else this.#step(down ? axes[0] : (axes[1] ?? axes[0]), across + down);
    event.preventDefault();
  }

  // The sliders hold the width and the level, as multiples of the image's own window.
  get #window() {
    return ["window", "level"].map((id) => byId(id).valueAsNumber * this.#shown.top);
  }

  #adjust(width, level) {
    this.#adjusted = true;
    byId("window").valueAsNumber += width;
    byId("level").valueAsNumber += level;
    this.#draw();
  }

  #resetWindow() {
    this.#adjusted = false;
    byId("window").value = 1;
    byId("level").value = 0.5;
    this.#draw();
  }

  #draw() {
    for (const pane of this.#panes) pane.draw(...this.#window);
  }
}
