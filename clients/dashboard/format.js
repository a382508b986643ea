// Figures and jobs in words. A figure that is missing gives null.

const unlessMissing = (format) => (value) => (Number.isFinite(value) ? format(value) : null);

export const count = unlessMissing((value) => value.toLocaleString("en"));

export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

export const figure = unlessMissing((value) => {
  const plain = value === 0 || (Math.abs(value) >= 1e-3 && Math.abs(value) < 1e5);
  return plain ? String(Number(value.toPrecision(3))) : value.toExponential(1);
});

export const duration = unlessMissing((seconds) => {
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 9.95) return `${seconds.toFixed(1)} s`;
  if (seconds < 99.5) return `${Math.round(seconds)} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 100 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
});

export const bytes = unlessMissing((value) => {
  const units = ["B", "kB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log10(Math.max(value, 1)) / 3), units.length - 1);
  return `${figure(value / 1000 ** power)} ${units[power]}`;
});

/** The time of day, and the date too unless it is today's. */
export function moment(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  const dateStyle = today ? undefined : "medium";
  return date.toLocaleString(undefined, { dateStyle, timeStyle: "medium", hourCycle: "h23" });
}

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const STATE_NAMES = {
  queued: "Waiting",
  running: "Running",
  done: "Done",
  failed: "Failed",
  cancelled: "Cancelled",
};

export const jobTitle = (job) => job.options.label?.trim() || `Job ${job.id}`;

export function jobStatus(job) {
  const { state, progress } = job;
  // Such as for disk space, or for a cluster's worker.
  if (progress.stage.startsWith("waiting")) return capitalised(progress.stage);
  if (state === "queued" && job.queue_position) return `Waiting, no. ${count(job.queue_position)}`;
  if (state === "done" && job.run_seconds != null) return `Done in ${duration(job.run_seconds)}`;
  if (state !== "running") return STATE_NAMES[state];
  const percent = `${Math.floor(100 * progress.fraction)} %`;
  if (progress.seconds_left == null) return `Running, ${percent}`;
  return `${percent}, ${duration(Math.max(1, progress.seconds_left))} left`;
}
