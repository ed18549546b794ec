// Everything that is known of one node.

/** The distribution of the calls' times, from bins of a sixteenth of an octave. */
function histogram(metric) {
  const bins = (metric?.histogram ?? []).filter(([bin]) => Math.abs(bin) < 1000);
  if (bins.length < 3) return null;
  const first = smallest(bins.map(([bin]) => bin));
  const span = largest(bins.map(([bin]) => bin)) - first + 1;
  const width = Math.ceil(span / 64);
  const counts = new Array(Math.ceil(span / width)).fill(0);
  for (const [bin, calls] of bins) counts[Math.floor((bin - first) / width)] += calls;
  const most = largest(counts);
  const edge = (index) => seconds(2 ** ((first + index * width) / 16));
  const bar = (calls, index) =>
    html("i", { class: "kernel", style: `height:${calls && Math.max(4, (100 * calls) / most)}%`, title: `${edge(index)} to ${edge(index + 1)}: ${calls}` });
  return html("div", {},
    html("div", { class: "bars apart", role: "img", "aria-label": "Calls by their time" }, counts.map(bar)),
    html("div", { class: "ends" }, html("span", {}, edge(0)), "calls by their time, on a logarithmic scale", html("span", {}, edge(counts.length))));
}

function metricsTable(node) {
  const isTime = ([name]) => name.endsWith("_time");
  const metrics = Object.entries(node.metrics).sort((a, b) => isTime(b) - isTime(a));
  const headings = { total: "Total", self: "Self", mean: "Mean", min: "Least", p50: "Median", p99: "99%", max: "Most", stddev: "Deviation" };
  const fields = (node.calls > 1 ? Object.keys(headings) : ["total", "self", "mean"]).filter((field) => metrics.some(([, metric]) => metric[field] != null));
  const row = ([name, metric]) => [
    name,
    ...fields.map((field) => (metric[field] == null && field !== "total" ? "" : (metric.estimate && metric[field] != null ? "~" : "") + unitOf(name, metric.unit)(metric[field]))),
    html("span", { class: "quiet" }, [metric.reason, metric.remedy].filter(Boolean).join("; ")),
  ];
  return html("div", { class: "scroll" }, table(["As recorded", ...fields.map((field) => headings[field]), ""], metrics.map(row), [fields.length + 1]));
}

function showDetails(node) {
  const { ranks } = node;
  const launch = node.gpu?.launch;
  const summary = facts([
    ["Kind", node.kind + (node.backend ? ` on ${node.backend}` : "")],
    ["Label", node.label !== node.name && html("code", {}, node.label)],
    ["Inside", shorten(ancestors(node).map(({ name }) => name).join(" > "), 600)],
    ["Calls", count(node.calls) + (node.unfinished_calls ? `, of which ${node.unfinished_calls} never ended` : "")],
    ["Folded", node.folded && "It also holds what a limit or a setting kept from having its own row."],
    ["Longest launch", launch && `grid ${launch.grid.join("×")}, block ${launch.block.join("×")}, ${launch.registers} registers, ${bytes(launch.shared_bytes)} shared`],
    ["One rank", ranks && `${seconds(ranks.min)} to ${seconds(ranks.max)}, mean ${seconds(ranks.mean)}; most on rank ${ranks.slowest_rank}`],
  ]);
  byId("details").replaceChildren(
    html("h3", {}, node.name),
    html("div", { class: "columns" }, summary, histogram(callTime(node))),
    metricsTable(node));
}
