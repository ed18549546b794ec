// The call tree as a grid. Only the rows in view exist, so its size does not matter.

const tree = (() => {
  const ROW_HEIGHT = 26;
  const ROWS_DRAWN = 40;
  const [grid, body, filter, grouping, extra] = ["rows", "body", "tree-filter", "grouping", "extra-column"].map(byId);
  const isFlat = () => grouping.value === "labels";
  const nameColumn = { heading: "Name", is_text: true, cell: (node) => [node.name] };

  let [columns, shareColumn, order] = [];
  let rows = [];
  let selected = nodes[0];
  let open = new Set();

  /** Takes the columns for the chosen grouping and metric, and sorts by that metric or else by share. */
  function chooseColumns() {
    const chosen = isFlat() ? data.labels : data.tree;
    const figures = chosen.columns.map((column, index) => ({ ...column, cell: (node) => node.cells[index] }));
    const added = extra.value && { heading: extra.value, cell: (node) => entry(node.metrics, extra.value) ?? [""] };
    shareColumn = figures[chosen.share];
    columns = [nameColumn, ...figures, added].filter(Boolean);
    order = { column: added || shareColumn, descending: true };
    drawHeadings();
  }

  function compare(a, b) {
    const { column, descending } = order;
    const [x, y] = [a, b].map((node) => (column === shareColumn ? node.weight : column.cell(node)[column.is_text ? 0 : 1]));
    if (x == null || y == null) return (x == null) - (y == null);
    return (x < y ? -1 : x > y ? 1 : 0) * (descending ? -1 : 1);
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
    const [text, value] = column.cell(node);
    if (column === nameColumn) {
      return html("div", { role: "gridcell", title: shorten(node.label, 500), style: `padding-left:${4 + 16 * Math.min(node.depth, 12)}px` },
        html("span", { class: "twisty" }), html("span", { class: `swatch ${node.colour}` }), text);
    }
    const isShare = column === shareColumn;
    return html("div", { role: "gridcell", class: column.is_text ? null : isShare ? "number share" : "number", style: isShare ? `--share:${100 * value || 0}%` : null }, text);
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
      order = { column, descending: order.column === column ? !order.descending : !column.is_text };
      markOrder();
      update();
    };
    const heading = (column) => html("div", { role: "columnheader", class: column.is_text ? null : "number" },
      html("button", { title: `Sort by ${column.heading}`, click: () => sortBy(column) }, column.heading));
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
    node ??= nodes.filter((candidate) => candidate.label === label).sort((a, b) => b.own - a.own)[0];
    if (!node) return;
    [filter.value, grouping.value] = ["", "tree"];
    chooseColumns();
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
  const isVisible = (node) => node.weight >= 0.01;
  const worthOpening = () => nodes.filter((node) => nodes.length <= 20 || !node.parent || (node.kind === "region" && node.children.some(isVisible)));

  grid.addEventListener("keydown", (event) => event.target === grid && keys(event));
  grid.addEventListener("scroll", draw);
  filter.addEventListener("input", () => openOnly(matching()?.around ?? worthOpening()));
  grouping.addEventListener("change", () => {
    chooseColumns();
    openOnly(matching()?.around ?? open);
  });
  byId("expand").addEventListener("click", () => openOnly(nodes));
  byId("collapse").addEventListener("click", () => openOnly([nodes[0]]));
  extra.append(...[...new Set(nodes.flatMap((node) => Object.keys(node.metrics)))].sort().map((name) => html("option", { value: name }, name)));
  extra.addEventListener("change", () => {
    chooseColumns();
    update();
  });
  for (const button of document.querySelectorAll("[data-label]")) button.addEventListener("click", () => reveal({ label: button.dataset.label }));

  chooseColumns();
  openOnly(worthOpening());
  return { reveal };
})();
