// Everything that is known of one node.

/** The distribution of the calls' times. */
function histogram({ bars, caption }) {
  const most = Math.max(...bars.map(([, [plain, slowed]]) => plain + slowed));
  const part = (calls, kind) => calls > 0 && html("b", { class: kind, style: `height:${(100 * calls) / most}%` });
  const bar = ([start, [plain, slowed]], index) =>
    html("i", { title: `${start} to ${bars[index + 1][0]}: ${plain + slowed}` }, part(slowed, "copy"), part(plain, "kernel"));
  return html("div", {},
    html("div", { class: "bars apart", role: "img", "aria-label": "Calls by their time" }, bars.slice(0, -1).map(bar)),
    html("div", { class: "ends" }, html("span", {}, bars[0][0]), html("span", {}, bars.at(-1)[0])),
    html("p", { class: "quiet" }, caption));
}

/** `figures` are those of its row for which the tree has no room. */
function showDetails(node, figures) {
  const { details } = node;
  const summary = facts([
    ["Label", node.label !== node.name && html("code", {}, node.label)],
    ["Inside", names.shorten(ancestors(node).map(({ name }) => name).join(" > "), 600)],
    ...details.facts,
    ...figures.filter(([name]) => details.facts.every((fact) => fact[0] !== name)),
    ["Diagnosis", why.link(node.label)],
  ]);
  byId("details").replaceChildren(
    html("h3", {}, node.name),
    html("div", { class: "columns" }, summary, details.histogram && histogram(details.histogram)),
    html("div", { class: "scroll" }, table(details.columns, details.rows)));
  fitTables(byId("details"));
}
