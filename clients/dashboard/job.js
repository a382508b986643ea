// The chosen job: its state, what went wrong, its images, figures and downloads.

import { get, jobPath, request } from "./api.js";
import {
  ask,
  byId,
  element,
  fill,
  message,
  setFacts,
  setStatus,
  setText,
  showText,
} from "./dom.js";
import { Figures } from "./figures.js";
import { bytes, count, duration, jobStatus, jobTitle, moment } from "./format.js";
import { coalesced } from "./pace.js";
import { Viewer } from "./viewer.js";

const JOB_ID = /^[\w-]+$/;
const WELCOME = "Scans appear here as they arrive.";
const GONE = "This job has been deleted, or was never here.";
// Long enough for the browser to have taken the file.
const KEEP_DOWNLOAD_MILLISECONDS = 60000;

const FAILURES = {
  malformed: "The file is damaged or inconsistent.",
  ambiguous: "The scan can be read in more than one way.",
  unsupported: "This kind of scan is not supported.",
  too_large: "The scan is too large for this service.",
  unrecoverable: "The scan has too little data for a sound image.",
  bad_option: "The options do not suit this scan.",
  out_of_memory: "The service ran out of memory.",
  crashed: "This scan stopped the service each time it was tried.",
};

const NOISE_SOURCES = {
  none: "no noise scan",
  scan: "this scan's",
  dependency: "an earlier scan's",
};

const RESULTS = { DICOM: "dicom.tar", NIfTI: "nii.gz", HDF5: "h5", MRD: "mrd" };

const isActive = (job) => job.state === "queued" || job.state === "running";

function facts(job) {
  const { options, progress, scan = {} } = job;
  return [
    ["ID", job.id],
    ["Received", `${moment(job.submitted)} by ${job.source.toUpperCase()}`],
    ["Raw data", bytes(job.input_bytes)],
    ["Method", options.method],
    ["Priority", options.priority],
    ["Thinned to", options.undersample !== "none" && options.undersample],
    ["Stage", progress.stage !== job.state && progress.stage],
    [
      "Planes",
      progress.planes > 0 && `${count(progress.planes_done)} of ${count(progress.planes)}`,
    ],
    ["Coils", count(scan.coils)],
    ["Reference lines", scan.reference],
    ["Noise", NOISE_SOURCES[job.noise?.source]],
    ["Waited", duration(job.queue_seconds)],
    ["Ran", duration(job.run_seconds)],
    ["Attempts", job.attempts > 1 && count(job.attempts)],
  ];
}

// A plain link could not send the token.
async function save(name, path, query) {
  const href = URL.createObjectURL(await (await request(path, { query })).blob());
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEEP_DOWNLOAD_MILLISECONDS);
}

export class JobPanel {
  #id = "";
  #job = null;
  #updates = 0;
  #mishap = null; // of the last action
  #figures = new Figures();
  #viewer = new Viewer((image) => this.#figures.follow(image));
  refresh = coalesced(
    () => this.#fetch(),
    0,
    (error) => this.#showNone(error.message),
  );

  constructor() {
    const cancel = ({ id }) => request(jobPath(id, "/cancel"), { method: "POST" });
    byId("cancel").onclick = this.#action("The job was not cancelled.", cancel);
    byId("delete").onclick = this.#action("The job was not deleted.", (job) => this.#delete(job));

    const download = (text, className, task) => {
      const onclick = this.#action(`No ${text} file.`, task);
      byId("download-buttons").append(element("button", { className, onclick }, text));
    };
    for (const [text, suffix] of Object.entries(RESULTS)) {
      download(text, "result", ({ id }) =>
        save(`${id}.${suffix}`, jobPath(id, `/result.${suffix}`)),
      );
    }
    download("PNG", "result", ({ id }) => {
      const { path, query } = this.#viewer.picture;
      return save(`${id}-${path.split("/").at(-1)}`, path, query);
    });
    download("Raw data", "needs-submit", ({ id }) => save(`${id}.input`, jobPath(id, "/input")));
  }

  open(id) {
    if (id !== this.#id) this.#showNone("Loading.");
    this.#id = id;
    this.refresh();
  }

  update(job) {
    if (job.id !== this.#id) return;
    this.#updates++;
    this.#job = job;
    this.#draw();
    this.#viewer.show(job);
    this.#figures.show(job);
  }

  async #fetch() {
    const id = this.#id;
    const updates = this.#updates;
    if (!JOB_ID.test(id)) return this.#showNone(id ? GONE : WELCOME);
    try {
      const job = await get(jobPath(id));
      // An event that came meanwhile may be newer than this answer.
      if (updates === this.#updates) this.update(job);
    } catch (error) {
      if (error.status !== 404) throw error;
      if (id === this.#id) this.#showNone(GONE);
    }
  }

  #showNone(reason) {
    this.#job = this.#mishap = null;
    this.#viewer.show(null);
    this.#figures.show(null);
    byId("job").hidden = true;
    showText(byId("no-job"), reason);
  }

  #draw() {
    const job = this.#job;
    byId("job").hidden = false;
    showText(byId("no-job"), null);
    setText(byId("job-title"), jobTitle(job));
    setStatus(byId("job-state"), job.state, jobStatus(job));
    byId("cancel").hidden = !isActive(job);
    byId("delete").hidden = isActive(job);
    for (const button of byId("download-buttons").querySelectorAll(".result")) {
      button.disabled = job.state !== "done" || !job.progress.images_done;
    }
    setFacts(byId("job-facts"), facts(job));

    const messages = job.warnings.map((text) => message("warning", "Warning.", text));
    if (job.error) {
      const heading = FAILURES[job.error.code] ?? "The service could not finish this job.";
      messages.unshift(message("bad", heading, job.error.message));
    }
    if (this.#mishap) messages.unshift(this.#mishap);
    fill(byId("messages"), messages);
  }

  /** A click handler that runs the task on the job, and says why if it fails. */
  #action(failure, task) {
    return async ({ currentTarget: button }) => {
      const job = this.#job;
      if (button.ariaBusy === "true") return;
      button.ariaBusy = "true";
      this.#mishap = null;
      try {
        await task(job);
      } catch (error) {
        if (job.id !== this.#job?.id) return;
        this.#mishap = Object.assign(message("bad", failure, error.message), { role: "alert" });
      } finally {
        button.ariaBusy = "false";
      }
      if (this.#job) this.#draw();
    };
  }

  async #delete(job) {
    setText(byId("doomed"), `${jobTitle(job)}, received ${moment(job.submitted)}`);
    if ((await ask(byId("confirm-delete"))) !== "delete") return;
    await request(jobPath(job.id), { method: "DELETE" });
    this.refresh();
  }
}
