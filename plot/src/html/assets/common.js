// What the views share. Users' text only ever becomes text nodes and attribute values, never markup.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

/** An element. A function among the attributes listens to the event of that name. */
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** A list of [name, value] pairs, without those that have no value. */
const facts = (pairs) =>
  html("dl", { class: "facts" }, pairs.filter(([, value]) => value).flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]));

/** A table whose columns hold numbers, but for the first and those listed in `textColumns`. */
function table(headings, rows, textColumns = []) {
  const cell = (tag) => (value, column) =>
    html(tag, { class: column && !textColumns.includes(column) ? "number" : null }, value);
  return html("table", {}, html("tr", {}, headings.map(cell("th"))), rows.map((row) => html("tr", {}, row.map(cell("td")))));
}

const shorten = (text, length) => (text.length > length ? [...text].slice(0, length - 1).join("") + "…" : text);
const largest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const smallest = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);

/** A test for whether any of some texts contains what was typed in `input`, in any letter case. */
function matcher(input) {
  const wanted = input.value.trim().toLowerCase();
  return (...texts) => texts.some((text) => text?.toLowerCase().includes(wanted));
}

const NOT_MEASURED = "-";
const measured = (spell) => (value) => (Number.isFinite(value) ? spell(value) : NOT_MEASURED);
const significant = measured((value) => (value === 0 ? "0" : Math.abs(value) >= 99.95 ? value.toFixed(0) : value.toPrecision(3)));
const percent = measured((share) => (share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`));

function scaled(value, units) {
  let step = 0;
  while (step + 1 < units.length && Math.abs(value) >= 999.5 * 1000 ** step) step++;
  return significant(value / 1000 ** step) + units[step];
}

const seconds = measured((value) => (value === 0 ? "0 s" : scaled(value * 1e9, [" ns", " µs", " ms", " s"])));
const bytes = measured((value) => (value < 1000 ? `${value.toFixed(0)} B` : scaled(value, [" B", " kB", " MB", " GB", " TB", " PB"])));
const count = measured((value) =>
  value >= 1e7 ? scaled(value, ["", " k", " M", " G", " T", " P"]) : Number.isInteger(value) ? String(value) : significant(value),
);

/** How to write values of the metric called `name`. */
function unitOf(name, unit) {
  if (unit) return measured((value) => count(value) + (unit === "%" ? unit : ` ${unit}`));
  return /^(wall|cpu|gpu|native|tool|user|system)_time$/.test(name) ? seconds : name.endsWith("_bytes") ? bytes : count;
}

const tip = {
  /** Shows `content` near a point of the window. */
  show(content, x, y) {
    const box = byId("tip");
    box.replaceChildren(...content);
    Object.assign(box.style, { left: 0, top: 0 });
    box.hidden = false;
    const place = (at, size, room) => `${Math.max(4, at + 14 + size < room ? at + 14 : at - 14 - size)}px`;
    Object.assign(box.style, { left: place(x, box.offsetWidth, innerWidth), top: place(y, box.offsetHeight, innerHeight) });
  },
  showBeside(content, element) {
    const { left, width, bottom } = element.getBoundingClientRect();
    this.show(content, left + width / 2, bottom - 8);
  },
  hide() {
    byId("tip").hidden = true;
  },
};

/** A listener that calls the action named like the key, in place of what the browser would do. */
const onKeys = (actions) => (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
  event.preventDefault();
  actions[event.key]();
};

/** Calls `draw` now, and whenever the width of `element` changes. */
function drawToFit(element, draw) {
  let width = element.offsetWidth;
  draw();
  addEventListener("resize", () => {
    if (width !== element.offsetWidth) draw();
    width = element.offsetWidth;
  });
}

/** The tree's nodes, parents first, and one node for each label over all of its places. */
const { nodes, labels } = data;
[...nodes, ...labels].forEach((node, id) => {
  const parent = nodes[node.parent];
  Object.assign(node, { id, parent, children: [], depth: parent ? parent.depth + 1 : 0, label: node.label ?? node.name });
  parent?.children.push(node);
});
const ancestors = (node) => (node.parent ? [...ancestors(node.parent), node.parent] : []);
const additiveMetrics = new Set();
const allMetrics = new Set();
for (const node of nodes) {
  for (const name in node.metrics) {
    allMetrics.add(name);
    if (node.metrics[name].total > 0) additiveMetrics.add(name);
  }
}
const metricOf = (node, name) => (Object.hasOwn(node.metrics, name) ? node.metrics[name] : undefined);

/** The metric of a node's single calls, unless kroof's own time is much of it. */
function callTime({ on_device, metrics, wall }) {
  if (on_device) return metrics.gpu_time;
  return metrics.native_time ?? (wall >= 0.9 * metrics.wall_time?.total ? metrics.wall_time : undefined);
}

/** `~` where the node's `name` is an estimate. Wall time is one when counting slowed every call, or an estimate of kroof's own time is much of it. */
function estimateSign(node, name) {
  const { estimate, total } = metricOf(node, name) ?? {};
  const tool = node.metrics.tool_time;
  const isRough = name === "wall_time" && (node.slowed || (tool?.estimate && tool.total > 0.1 * total));
  return estimate || isRough ? "~" : "";
}

const COLOURS = { parallel_for: "kernel", parallel_reduce: "kernel", parallel_scan: "kernel", deep_copy: "copy", gpu_copy: "copy", fence: "fence", gpu_kernel: "device" };
const colourOf = (node) => (node.on_device && node.kind !== "gpu_copy" ? "device" : (COLOURS[node.kind] ?? "region"));

byId("theme").addEventListener("click", () => {
  const root = document.documentElement.dataset;
  const isDark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = isDark ? "light" : "dark";
});
addEventListener("keydown", (event) => event.key === "Escape" && tip.hide());
