// Joins the page's parts. The address names the chosen job, so it can be bookmarked or sent on.

import { Connection } from "./connection.js";
import { byId } from "./dom.js";
import { JobPanel } from "./job.js";
import { Queue } from "./queue.js";
import { showService } from "./service.js";
import { Uploader } from "./upload.js";

const chosenId = () => location.hash.slice(1);

function showChosen() {
  queue.select(chosenId());
  panel.open(chosenId());
}

const panel = new JobPanel();

// Unless the user follows, a new job never replaces the one on show: it could be taken for the same
// patient's.
const queue = new Queue((jobs) => {
  if (!chosenId() && jobs.size) location.replace(`#${jobs.keys().next().value}`);
  if (jobs.get(chosenId())?.finished === null) panel.refresh();
});

new Uploader((job) => {
  location.hash = job.id;
  queue.refresh();
});

addEventListener("hashchange", showChosen);

new Connection({
  connected() {
    queue.refresh();
    showChosen();
  },
  event(name, job) {
    if (name === "job") {
      queue.update(job);
      panel.update(job);
      if (job.finished && byId("follow").checked) location.replace(`#${job.id}`);
    } else if (name === "deleted") {
      queue.refresh();
      if (job.id === chosenId()) panel.refresh();
    }
  },
  metrics(metrics) {
    showService(metrics);
    queue.showCounts(metrics.jobs);
    // Events are thinned, so the last progress before a pause may never come as one.
    if (metrics.jobs.running) queue.refresh();
  },
}).run();
