// The call tree as a grid. Only the rows in view exist, so its size does not matter.

const tree = (() => {
  const ROW_HEIGHT = 26;
  const ROWS_DRAWN = 40;
  const [grid, body, filter, grouping, extra] = ["rows", "body", "tree-filter", "grouping", "extra-column"].map(byId);
  const hasDevice = nodes.some((node) => node.on_device);
  const isFlat = () => grouping.value === "labels";

  const metricColumn = (name, title = name) => ({
    title,
    value: (node) => metricOf(node, name)?.total ?? metricOf(node, name)?.mean,
    text: (value, node) => (value == null ? "" : estimateSign(node, name)) + unitOf(name, metricOf(node, name)?.unit)(value),
  });
  // A region that only launches kernels is as important as the kernels that it launches.
  const weight = (node) => (isFlat() ? node.self : hasDevice ? Math.max(node.total ?? 0, node.metrics.gpu_time?.total ?? 0) : node.total);
  const mean = (node) => (node.on_device ? callTime(node).mean : (node.total ?? NaN) / (node.calls - node.unfinished_calls));
  // The longest of the calls that were timed may be shorter than an estimated mean, and is then no answer.
  function longest(node) {
    if (node.calls === 1) return node.total;
    if (node.kind === "root" && node.ranks) return node.ranks.max;
    return callTime(node)?.max >= 0.999 * mean(node) ? callTime(node).max : null;
  }
  const timeColumn = (title, value, clock) => ({
    title,
    value,
    text: (time, node) => (Number.isFinite(time) ? estimateSign(node, clock ?? (node.on_device ? "gpu_time" : "wall_time")) : "") + seconds(time),
  });
  const nameColumn = { title: "Name", value: (node) => node.name };
  const shareColumn = { title: "Share", value: (node) => (weight(node) ?? NaN) / data.whole, text: percent };
  const fixedColumns = [
    nameColumn,
    shareColumn,
    timeColumn("Total", (node) => node.total),
    timeColumn("Self", (node) => node.self),
    hasDevice && metricColumn("gpu_time", "On GPU"),
    hasDevice && timeColumn("On host", (node) => node.wall, "wall_time"),
    { title: "Calls", value: (node) => node.calls, text: count },
    timeColumn("Mean", mean),
    timeColumn("Longest", longest),
    nodes.some((node) => node.ranks) && { title: "Imbalance", value: (node) => node.ranks?.imbalance, text: measured((ratio) => `${ratio.toFixed(2)}×`) },
  ].filter(Boolean);

  let columns = fixedColumns;
  let order = { column: shareColumn, descending: true };
  let rows = [];
  let selected = nodes[0];
  let open = new Set();

  function compare(a, b) {
    const [x, y] = [a, b].map(order.column.value);
    const [xMissing, yMissing] = [x, y].map((value) => typeof value !== "string" && !Number.isFinite(value));
    if (xMissing || yMissing) return xMissing - yMissing;
    return (x < y ? -1 : x > y ? 1 : 0) * (order.descending ? -1 : 1);
  }

  /** The nodes that match the filter, with those around and inside them; null for all. */
  function matching() {
    if (!filter.value.trim()) return null;
    const matches = matcher(filter);
    const [inside, around] = [new Set(), new Set()];
    for (const node of isFlat() ? labels : nodes) {
      const isMatch = matches(node.name, node.label);
      if (isMatch || (node.depth > 1 && inside.has(node.parent))) inside.add(node);
      for (let above = node.parent; isMatch && above && !around.has(above); above = above.parent) around.add(above);
    }
    return { around, has: (node) => inside.has(node) || around.has(node) };
  }

  function update() {
    const kept = matching();
    rows = [];
    const add = (siblings) => {
      for (const node of siblings.filter((node) => kept?.has(node) ?? true).sort(compare)) {
        rows.push(node);
        if (open.has(node)) add(node.children);
      }
    };
    add(isFlat() ? labels : [nodes[0]]);
    if (!rows.includes(selected)) selected = ancestors(selected).findLast((node) => rows.includes(node)) ?? rows[0] ?? nodes[0];
    grid.setAttribute("aria-rowcount", rows.length + 1);
    byId("row-count").textContent = `${rows.length} of ${(isFlat() ? labels : nodes).length} rows`;
    body.style.height = `${rows.length * ROW_HEIGHT}px`;
    draw();
    showDetails(selected);
  }

  function cell(column, node) {
    const value = column.value(node);
    if (column === nameColumn) {
      return html("div", { role: "gridcell", title: shorten(node.label, 500), style: `padding-left:${4 + 16 * Math.min(node.depth, 12)}px` },
        html("span", { class: "twisty" }), html("span", { class: `swatch ${colourOf(node)}` }), value);
    }
    const isShare = column === shareColumn;
    return html("div", { role: "gridcell", class: isShare ? "number share" : "number", style: isShare ? `--share:${100 * value || 0}%` : null }, column.text(value, node));
  }

  function draw() {
    const first = Math.max(0, Math.min(Math.floor(grid.scrollTop / ROW_HEIGHT) - 8, rows.length - ROWS_DRAWN));
    const row = (node, index) => html("div", {
      role: "row",
      id: `row-${node.id}`,
      "aria-rowindex": first + index + 2,
      "aria-level": node.depth + 1,
      "aria-selected": node === selected,
      "aria-expanded": node.children.length ? open.has(node) : null,
      click: (event) => (event.target.matches(".twisty") || event.detail === 2 ? toggle(node) : select(node)),
    }, columns.map((column) => cell(column, node)));
    body.style.paddingTop = `${first * ROW_HEIGHT}px`;
    body.replaceChildren(...rows.slice(first, first + ROWS_DRAWN).map(row));
    grid.setAttribute("aria-activedescendant", `row-${selected.id}`);
  }

  function drawHeadings() {
    const sortBy = (column) => {
      order = { column, descending: order.column === column ? !order.descending : column !== nameColumn };
      markOrder();
      update();
    };
    const heading = (column) => html("div", { role: "columnheader", class: column === nameColumn ? null : "number" },
      html("button", { title: `Sort by ${column.title}`, click: () => sortBy(column) }, column.title));
    const headings = columns.map(heading);
    const markOrder = () => headings.forEach((element, index) => {
      if (columns[index] === order.column) element.setAttribute("aria-sort", order.descending ? "descending" : "ascending");
      else element.removeAttribute("aria-sort");
    });
    markOrder();
    byId("headings").replaceChildren(html("div", { role: "row" }, headings));
  }

  function select(node) {
    if (!node) return;
    selected = node;
    const top = rows.indexOf(node) * ROW_HEIGHT;
    grid.scrollTop = Math.min(top, Math.max(grid.scrollTop, top + 2 * ROW_HEIGHT - grid.clientHeight));
    draw();
    showDetails(node);
  }

  function toggle(node) {
    if (!open.delete(node)) open.add(node);
    selected = node;
    update();
  }

  function openOnly(wanted) {
    open = new Set(wanted);
    update();
  }

  /** Shows `node`, or the node in which `label` takes longest. */
  function reveal({ node, label }) {
    node ??= nodes.filter((candidate) => candidate.label === label).sort((a, b) => b.self - a.self)[0];
    if (!node) return;
    [filter.value, grouping.value] = ["", "tree"];
    openOnly([...open, ...ancestors(node)]);
    select(node);
    tip.hide();
    byId("tree").scrollIntoView();
    grid.focus({ preventScroll: true });
  }

  const step = (by) => () => select(rows[Math.max(0, Math.min(rows.length - 1, rows.indexOf(selected) + by))]);
  const keys = onKeys({
    ArrowDown: step(1),
    ArrowUp: step(-1),
    PageDown: step(18),
    PageUp: step(-18),
    Home: step(-Infinity),
    End: step(Infinity),
    ArrowRight: () => selected.children.length && (open.has(selected) ? step(1)() : toggle(selected)),
    ArrowLeft: () => (selected.children.length && open.has(selected) ? toggle(selected) : select(selected.parent)),
    Enter: () => toggle(selected),
    " ": () => toggle(selected),
  });
  const isVisible = (node) => weight(node) >= 0.01 * data.whole;
  const worthOpening = () => nodes.filter((node) => nodes.length <= 20 || !node.parent || (node.kind === "region" && node.children.some(isVisible)));

  grid.addEventListener("keydown", (event) => event.target === grid && keys(event));
  grid.addEventListener("scroll", draw);
  filter.addEventListener("input", () => openOnly(matching()?.around ?? worthOpening()));
  grouping.addEventListener("change", () => openOnly(matching()?.around ?? open));
  byId("expand").addEventListener("click", () => openOnly(nodes));
  byId("collapse").addEventListener("click", () => openOnly([nodes[0]]));
  extra.append(...[...allMetrics].sort().map((name) => html("option", { value: name }, name)));
  extra.addEventListener("change", () => {
    columns = [...fixedColumns, ...(extra.value ? [metricColumn(extra.value)] : [])];
    order = { column: extra.value ? columns.at(-1) : shareColumn, descending: true };
    drawHeadings();
    update();
  });
  for (const button of document.querySelectorAll("[data-label]")) button.addEventListener("click", () => reveal({ label: button.dataset.label }));

  drawHeadings();
  openOnly(worthOpening());
  return { reveal };
})();
