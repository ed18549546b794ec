// The call tree as a grid. Only the rows in view exist, so its size does not matter.

const tree = (() => {
  const ROW_HEIGHT = 26;
  const ROWS_DRAWN = 40;
  /** Marks a choice of column as one of the tree's own, and not a recorded metric. */
  const OWN = " ";
  const [grid, body, filter, grouping, extra] = ["rows", "body", "tree-filter", "grouping", "extra-column"].map(byId);
  const isFlat = () => grouping.value === "labels";
  const nameColumn = { heading: "Name", is_text: true, cell: (node) => [node.name] };

  let [columns, shown, shareColumn, order, nameRoom, indentStep] = [];
  const widthOf = names.rulerOf(grid);
  const headingWidthOf = names.rulerOf(grid, 600);
  let rows = [];
  let selected = nodes[0];
  let open = new Set();

  /** Takes the columns for the chosen grouping and metric, and sorts by that metric or else by share. */
  function chooseColumns() {
    const chosen = isFlat() ? data.labels : data.tree;
    const figures = chosen.columns.map((column, index) => ({ ...column, importance: chosen.importances[index], cell: (node) => node.cells[index] }));
    const isMetric = extra.value && !extra.value.startsWith(OWN);
    const added = isMetric && { heading: extra.value, cell: (node) => entry(node.metrics, extra.value) ?? [""] };
    shareColumn = figures[chosen.share];
    columns = [nameColumn, ...figures, added].filter(Boolean);
    for (const column of columns.slice(1)) {
      const patterns = new Set(chosen.rows.map((node) => column.cell(node)[0].replace(/\d/g, "0")));
      column.width = Math.ceil(Math.min(200, Math.max(headingWidthOf(`↓${column.heading}`), ...[...patterns].map(widthOf)) + 18));
    }
    order = { column: added || figures.find(isAsked) || shareColumn || nameColumn, descending: true };
    fitColumns();
  }

  const isAsked = (column) => extra.value === OWN + column.heading;

  /** Leaves out the least important columns until the names have room. */
  function fitColumns() {
    const room = grid.clientWidth;
    indentStep = layout.isPaper() ? 8 : Math.min(16, room / 56);
    const longest = nodes.reduce((most, node) => Math.max(most, indent(node) + 9 * node.name.length), 0);
    const least = Math.min(longest + 50, layout.isPaper() ? 200 : Math.min(340, 0.55 * room));
    const optional = columns.filter((column) => column.importance != null && column !== order.column && !isAsked(column));
    const left = () => shown.slice(1).reduce((rest, { width }) => rest - width, room);
    shown = columns;
    for (const column of optional.sort((a, b) => a.importance - b.importance)) {
      if (left() < least) shown = shown.filter((other) => other !== column);
    }
    nameRoom = left();
    grid.style.setProperty("--columns", shown.slice(1).map(({ width }) => `${width}px`).join(" "));
    for (const option of spare.children) option.hidden = !option.selected && !leftOut().some(({ heading }) => heading === option.text);
    spare.hidden = [...spare.children].every((option) => option.hidden);
    drawHeadings();
  }

  const leftOut = () => columns.filter((column) => !shown.includes(column));
  const indent = (node) => 4 + indentStep * Math.min(node.depth, 12);
  const showSelected = () => showDetails(selected, leftOut().map(({ heading, cell }) => [heading, rows.includes(selected) && cell(selected)[0]]));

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
    showSelected();
  }

  function cell(column, node) {
    const [text, value] = column.cell(node);
    if (column === nameColumn) {
      return html("div", { role: "gridcell", title: names.shorten(node.label, 500), style: `padding-left:${indent(node)}px` },
        html("span", { class: "twisty" }), html("span", { class: `swatch ${node.colour}` }),
        layout.isPaper() ? names.shorten(text, 300) : names.fit(text, nameRoom - indent(node) - 44, widthOf));
    }
    const isShare = column === shareColumn;
    return html("div", { role: "gridcell", class: column.is_text ? null : isShare ? "number share" : "number", style: isShare ? `--share:${100 * value || 0}%` : null }, text);
  }

  function draw() {
    const count = layout.isPaper() ? rows.length : ROWS_DRAWN;
    const first = Math.max(0, Math.min(Math.floor(grid.scrollTop / ROW_HEIGHT) - 8, rows.length - count));
    const row = (node, index) => html("div", {
      role: "row",
      id: `row-${node.id}`,
      "aria-rowindex": first + index + 2,
      "aria-level": node.depth + 1,
      "aria-selected": node === selected,
      "aria-expanded": node.children.length ? open.has(node) : null,
      click: (event) => (event.target.matches(".twisty") || event.detail === 2 ? toggle(node) : select(node)),
    }, shown.map((column) => cell(column, node)));
    body.style.paddingTop = `${first * ROW_HEIGHT}px`;
    body.replaceChildren(...rows.slice(first, first + count).map(row));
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
    const headings = shown.map(heading);
    const markOrder = () => headings.forEach((element, index) => {
      if (shown[index] === order.column) element.setAttribute("aria-sort", order.descending ? "descending" : "ascending");
      else element.removeAttribute("aria-sort");
    });
    markOrder();
    byId("headings").replaceChildren(html("div", { role: "row" }, headings));
  }

  /** Scrolls the grid until the chosen row is in it. */
  function scrollToSelected() {
    const top = rows.indexOf(selected) * ROW_HEIGHT;
    grid.scrollTop = Math.min(top, Math.max(grid.scrollTop, top + 2 * ROW_HEIGHT - grid.clientHeight));
    draw();
  }

  function select(node) {
    if (!node) return;
    selected = node;
    scrollToSelected();
    showSelected();
    byId(`row-${node.id}`)?.scrollIntoView({ block: "nearest" });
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
    session.leaveFor("tree");
    [filter.value, grouping.value] = ["", "tree"];
    chooseColumns();
    openOnly([...open, ...ancestors(node)]);
    grid.scrollTop = (rows.indexOf(node) - 3) * ROW_HEIGHT;
    byId("tree").scrollIntoView();
    select(node);
    grid.focus({ preventScroll: true });
  }

  const step = (by) => () => select(rows[Math.max(0, Math.min(rows.length - 1, rows.indexOf(selected) + by))]);
  const rowsInView = () => Math.max(1, Math.floor(grid.clientHeight / ROW_HEIGHT) - 2);
  const keys = onKeys({
    ArrowDown: step(1),
    ArrowUp: step(-1),
    PageDown: () => step(rowsInView())(),
    PageUp: () => step(-rowsInView())(),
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
  const headings = new Set([data.tree, data.labels].flatMap(({ columns }) => columns.map(({ heading }) => heading)));
  const spare = html("optgroup", { label: "Left out for lack of room" }, [...headings].map((heading) => html("option", { value: OWN + heading }, heading)));
  extra.append(spare);
  extra.addEventListener("change", () => {
    chooseColumns();
    update();
  });
  for (const button of document.querySelectorAll("[data-label]")) button.addEventListener("click", () => reveal({ label: button.dataset.label }));

  layout.onChange(() => {
    fitColumns();
    update();
  });

  const everyRow = [...nodes, ...labels];
  const save = () => ({
    controls: [filter, grouping, extra].map(({ value }) => value),
    sorted: [columns.indexOf(order.column), order.descending],
    opened: [...open].map(({ id }) => id),
    chosen: selected.id,
  });
  session.add("tree", save, ({ controls = ["", "tree", ""], sorted, opened, chosen = 0 } = {}) => {
    [filter.value, grouping.value, extra.value] = controls;
    chooseColumns();
    if (columns[sorted?.[0]]) order = { column: columns[sorted[0]], descending: sorted[1] };
    fitColumns();
    selected = everyRow[chosen];
    openOnly(opened?.map((id) => everyRow[id]) ?? worthOpening());
    scrollToSelected();
  });
  return { reveal };
})();
