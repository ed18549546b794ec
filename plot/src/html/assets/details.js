// Everything that is known of one node.

/** The distribution of the calls' times. */
function histogram(bars) {
  if (!bars.length) return null;
  const most = Math.max(...bars.map(([, calls]) => calls));
  const bar = ([start, calls], index) =>
    html("i", { class: "kernel", style: `height:${calls && Math.max(4, (100 * calls) / most)}%`, title: `${start} to ${bars[index + 1][0]}: ${calls}` });
  return html("div", {},
    html("div", { class: "bars apart", role: "img", "aria-label": "Calls by their time" }, bars.slice(0, -1).map(bar)),
    html("div", { class: "ends" }, html("span", {}, bars[0][0]), "calls by their time, on a logarithmic scale", html("span", {}, bars.at(-1)[0])));
}

function showDetails(node) {
  const { details } = node;
  const summary = facts([
    ["Label", node.label !== node.name && html("code", {}, node.label)],
    ["Inside", shorten(ancestors(node).map(({ name }) => name).join(" > "), 600)],
    ...details.facts,
    ["Diagnosis", why.link(node.label)],
  ]);
  byId("details").replaceChildren(
    html("h3", {}, node.name),
    html("div", { class: "columns" }, summary, histogram(details.bars)),
    html("div", { class: "scroll" }, table(details.columns, details.rows)));
}
