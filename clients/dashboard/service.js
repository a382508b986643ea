// The strip along the bottom: throughput, latency, this machine and the cluster.

import { barChart } from "./chart.js";
import { byId, element, fill, setFacts, setStatus, setText, showText } from "./dom.js";
import { bytes, count, counted, duration, figure } from "./format.js";

const REFUSING = "The service is not taking new scans just now: its queue or its disk is full.";

function showThroughput({ jobs_per_minute, planes_per_minute, by_minute }) {
  const total = by_minute.reduce((sum, jobs) => sum + jobs, 0);
  const lastHour = `${counted(total, "job")} in the last hour`;
  const explain = (jobs, index) =>
    `${counted(jobs, "job")}, ${by_minute.length - 1 - index} min ago`;
  const rate = `${figure(jobs_per_minute)} jobs, ${figure(planes_per_minute)} planes a minute`;
  setText(byId("rates"), rate);
  setText(byId("last-hour"), lastHour);
  fill(byId("throughput"), [barChart(lastHour, by_minute, explain)]);
}

function nodeRow(node) {
  const cell = (...children) => element("td", {}, ...children);
  const tag = (tone, text) => element("span", { className: `tag ${tone}` }, text);
  return element(
    "tr",
    {},
    cell(element("bdi", {}, node.name), " ", node.self && tag("", "this one")),
    cell(node.compatible && `${node.busy} of ${node.workers}`),
    cell(count(node.planes_solved)),
    cell(count(node.planes_sent)),
    cell(!node.compatible && tag("bad", "incompatible"), " ", node.version),
  );
}

function showCluster(cluster) {
  byId("cluster").hidden = !cluster;
  if (!cluster) return;
  if (cluster.connected) setStatus(byId("broker"), "good", counted(cluster.nodes.length, "node"));
  else setStatus(byId("broker"), "bad", `No broker: ${cluster.error ?? "reconnecting"}`);
  const nodes = [...cluster.nodes].sort((a, b) => a.name.localeCompare(b.name));
  fill(byId("nodes"), nodes.map(nodeRow));
}

export function showService(metrics) {
  const { latency_seconds: latency, workers, memory, disk } = metrics;
  const readOnly = metrics.role === "read";
  document.body.classList.toggle("read-only", readOnly);
  byId("read-only").hidden = !readOnly;
  showText(byId("refusing"), metrics.accepting ? null : REFUSING);

  showThroughput(metrics.throughput);
  setFacts(byId("latency"), [
    ["Median", duration(latency.p50) ?? "–"],
    ["9 in 10 within", duration(latency.p90) ?? "–"],
    ["99 in 100 within", duration(latency.p99) ?? "–"],
  ]);
  setFacts(byId("machine"), [
    ["Workers busy", `${workers.busy} of ${workers.total}`],
    ["Memory", `${bytes(memory.reserved_bytes)} of ${bytes(memory.budget_bytes)}`],
    ["Disk free", bytes(disk.free_bytes)],
  ]);
  showCluster(metrics.cluster);
}
