// The list of jobs: those that run, then one page of the rest, however many are stored.

import { get } from "./api.js";
import { byId, element, fill, setText, showText } from "./dom.js";
import { STATE_NAMES, count, counted, jobStatus, jobTitle, moment } from "./format.js";
import { coalesced } from "./pace.js";

const PAGE_SIZE = 50;
const RELIST_MILLISECONDS = 300;
const PAGED_STATES = ["queued", "done", "failed", "cancelled"];

function summary(job) {
  const { method, priority } = job.options;
  const warnings = job.warnings.length;
  const span = (className, text) => element("span", { className, dir: "auto" }, text);
  const line = (...children) => element("span", { className: "line" }, ...children);
  const lines = [
    line(
      span("cut", jobTitle(job)),
      priority !== "normal" && span(`tag ${priority}`, priority),
      span("quiet push", moment(job.submitted)),
    ),
    line(
      span(`status cut ${job.state}`, jobStatus(job)),
      warnings > 0 && span("tag warning", counted(warnings, "warning")),
      span("quiet push", method),
    ),
  ];
  if (job.state !== "running") return lines;
  return [...lines, element("progress", { value: job.progress.fraction, ariaLabel: "Progress" })];
}

export class Queue {
  #rows = new Map(); // by id: {item, link, state}
  #cursors = []; // the `after` of each page up to this one
  #next = null;
  #selected = null;
  #onList;

  /** `onList` gets the jobs on show after each listing. */
  constructor(onList) {
    this.#onList = onList;
    this.refresh = coalesced(
      () => this.#list(),
      RELIST_MILLISECONDS,
      () => this.#retry(),
    );
    const filters = PAGED_STATES.map((state) => new Option(STATE_NAMES[state], state));
    byId("filter").append(new Option("All", ""), ...filters);
    byId("filter").onchange = () => this.#turnTo([]);
    byId("newer").onclick = () => this.#turnTo(this.#cursors.slice(0, -1));
    byId("older").onclick = () => this.#next && this.#turnTo([...this.#cursors, this.#next]);
  }

  /** Progress is drawn in place. Any other change moves rows and queue positions. */
  update(job) {
    const row = this.#rows.get(job.id);
    if (row?.state !== job.state) this.refresh();
    if (row) fill(row.link, summary(job));
  }

  select(id) {
    this.#selected = id;
    for (const [rowId, { link }] of this.#rows) link.ariaCurrent = String(rowId === id);
  }

  showCounts(counts) {
    const all = Object.values(counts).reduce((sum, value) => sum + value, 0);
    for (const option of byId("filter").options) {
      const name = STATE_NAMES[option.value] ?? "All";
      setText(option, `${name} (${count(counts[option.value] ?? all)})`);
    }
  }

  #turnTo(cursors) {
    this.#cursors = cursors;
    this.#next = null;
    byId("jobs").scrollTop = 0;
    this.refresh();
  }

  #retry() {
    if (!document.body.classList.contains("offline")) this.refresh();
  }

  async #list() {
    const cursors = this.#cursors;
    const filter = byId("filter").value;
    const state = filter || PAGED_STATES.join(",");
    const [running, page] = await Promise.all([
      get("v1/jobs", { state: "running" }),
      get("v1/jobs", { state, limit: PAGE_SIZE, after: cursors.at(-1) }),
    ]);
    if (cursors !== this.#cursors) return;

    const turn = (job) => job.queue_position ?? Number.MAX_SAFE_INTEGER;
    page.jobs.sort((a, b) => turn(a) - turn(b));
    // A job that changed state between the two answers is in both.
    const jobs = new Map([...running.jobs, ...page.jobs].map((job) => [job.id, job]));
    this.#draw(jobs);
    this.#next = page.next;
    const nothing = filter || cursors.length ? "No such jobs." : "No jobs yet.";
    showText(byId("no-jobs"), jobs.size ? null : nothing);
    byId("pages").hidden = !page.next && !cursors.length;
    byId("newer").disabled = !cursors.length;
    byId("older").disabled = !page.next;
    setText(byId("page"), `Page ${count(cursors.length + 1)}`);
    this.#onList(jobs);
  }

  #draw(jobs) {
    const list = byId("jobs");
    const focused = list.contains(document.activeElement) ? document.activeElement : null;
    for (const [id, { item }] of this.#rows) {
      if (jobs.has(id)) continue;
      item.remove();
      this.#rows.delete(id);
    }
    [...jobs.values()].forEach((job, index) => {
      const row = this.#rows.get(job.id) ?? this.#addRow(job.id);
      row.state = job.state;
      fill(row.link, summary(job));
      if (list.children[index] !== row.item) list.insertBefore(row.item, list.children[index]);
    });
    this.select(this.#selected);
    focused?.focus({ preventScroll: true });
  }

  #addRow(id) {
    const link = element("a", { href: `#${id}` });
    this.#rows.set(id, { link, item: element("li", {}, link) });
    return this.#rows.get(id);
  }
}
