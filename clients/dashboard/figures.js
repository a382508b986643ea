// What the reconstruction measured, plane by plane: its learning curves, residuals and scores.

import { get, jobPath } from "./api.js";
import { curveChart } from "./chart.js";
import { byId, element, fill, setFacts } from "./dom.js";
import { count, duration, figure } from "./format.js";
import { coalesced } from "./pace.js";

const RELOAD_MILLISECONDS = 2000;
const CURVES = { learning: "Training", validation: "Validation" };

function curves(plane) {
  const drawable = Object.keys(CURVES)
    .map((name) => {
      const positive = (plane[`${name}_curve`] ?? []).filter(({ value }) => value > 0);
      return { name, points: positive.map(({ update, value }) => [update, value]) };
    })
    .filter(({ points }) => points.length);
  if (!drawable.length) return [];

  const key = ({ name }) => element("span", { className: `status ${name}` }, CURVES[name]);
  const axis = element("span", { className: "quiet push" }, "by update");
  const chart = curveChart("Learning curves", drawable, plane.checkpoint);
  return [element("figure", {}, chart, element("figcaption", {}, ...drawable.map(key), axis))];
}

function facts(plane) {
  const held = plane.held_out_groups;
  return [
    ["PSNR", plane.psnr != null && `${plane.psnr.toFixed(2)} dB`],
    ["SSIM", plane.ssim?.toFixed(4)],
    ["NMSE", figure(plane.nmse)],
    ["Acceleration", plane.acceleration === 1 ? "fully sampled" : figure(plane.acceleration)],
    ["Held out", held > 0 && `${count(held)} of ${count(plane.group_count)} ${plane.groups}`],
    ["Held-out error", figure(plane.held_out_error)],
    ["Checkpoint", plane.updates > 0 && `${count(plane.checkpoint)} of ${count(plane.updates)}`],
    ["α", figure(plane.alpha)],
    ["Iterations", plane.iterations > 0 && count(plane.iterations)],
    ["Residual", figure(plane.residual)],
    ["Error bound", figure(plane.error_bound)],
    ["Time", duration(Object.values(plane.seconds).reduce((sum, part) => sum + part, 0))],
  ];
}

export class Figures {
  #job = null;
  #planes = [];
  #image = 0;
  #reload = coalesced(
    () => this.#load(),
    RELOAD_MILLISECONDS,
    () => this.#setPlanes([]),
  );

  constructor() {
    byId("plane").oninput = () => this.#draw();
  }

  /** With null, lets go of the job. */
  show(job) {
    const before = this.#job;
    this.#job = job;
    if (job?.id !== before?.id) {
      this.#image = 0;
      this.#setPlanes([]);
    }
    if (!job?.progress.planes_done) return;
    if (job.state === "running") {
      if (job.progress.planes_done !== this.#planes.length) this.#reload();
    } else if (job.id !== before?.id || job.state !== before.state) {
      this.#load().catch(() => this.#reload());
    }
  }

  /** Keeps to the planes of the image in the viewer. A volume has one for each readout position. */
  follow(image) {
    this.#image = image;
    this.#draw();
  }

  async #load() {
    const id = this.#job?.id;
    if (!id) return;
    const { planes } = await get(jobPath(id, "/metrics"));
    if (id === this.#job?.id && planes.length >= this.#planes.length) this.#setPlanes(planes);
  }

  #setPlanes(planes) {
    this.#planes = planes;
    if (!planes.length) byId("plane").value = "";
    this.#draw();
  }

  #draw() {
    const planes = this.#planes.filter(({ image }) => image === this.#image);
    const choice = byId("plane");
    byId("figures").hidden = !planes.length;
    byId("plane-choice").hidden = planes.length < 2;
    if (!planes.length) return;
    choice.max = planes.length;
    choice.placeholder = Math.floor(planes.length / 2) + 1;
    const plane = planes[choice.value - 1] ?? planes[choice.placeholder - 1];
    fill(byId("curves"), curves(plane));
    setFacts(byId("plane-facts"), facts(plane));
  }
}
