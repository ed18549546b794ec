// The roofline's filters, legend, tooltips and tables.

(() => {
  const { figure } = data;
  if (!figure) return;
  const MOST_ROWS = 200;
  const MOST_IN_TIP = 6;
  const [chart, filter, levelBoxes, pile] = ["chart", "roofline-filter", "levels", "pile"].map(byId);
  const points = data.verdicts.flatMap(({ columns, points }) => points.map((point) => Object.assign(point, { columns, name: point.cells[0] })));
  const pointsById = new Map(points.map((point) => [point.id, point]));
  const levelName = (level) => (level === "core" ? "loads and stores" : level);
  const levelsOf = (kernels) => figure.shapes.map(([level]) => level).filter((level) => kernels.some(({ places }) => places.some((place) => place[0] === level)));
  const reveal = (point) => () => why.open(point.label) || tree.reveal({ label: point.label });
  /** The kernels on the plot, by their point. */
  let drawn = new Map();

  const describe = (point) => [
    html("strong", {}, names.shorten(point.name, 300)),
    drawn.get(point)?.isOffScale ? html("p", { class: "alert" }, "Off the scale. Filter by its name to see where it lies.") : "",
    facts([...point.columns.map(({ heading }, index) => [heading, point.cells[index]]).slice(1), ...point.facts]),
    ...point.notes.map((note) => html("p", { class: "quiet" }, note)),
  ];
  const brief = (point) => `${names.shorten(point.name, 40)} (${point.share})`;

  /** Listeners that light a point's markers while something that names it is pointed at or has the focus. */
  function lighting(point) {
    const light = (on) => () => drawn.get(point)?.element.classList.toggle("lit", on);
    return { mouseenter: light(true), mouseleave: light(false), focusin: light(true), focusout: light(false) };
  }

  function hover(event, [first, ...others]) {
    if (!first || pile.matches(":popover-open")) return tip.hide();
    const more = others.length > MOST_IN_TIP ? ` and ${others.length - MOST_IN_TIP} more` : "";
    const also = `Also here: ${others.slice(0, MOST_IN_TIP).map(brief).join(", ")}${more}. Click to choose.`;
    tip.show(describe(first).toSpliced(1, 0, others.length ? html("p", {}, also) : ""), event.clientX, event.clientY);
  }

  /** Opens the point under the pointer, or a list of them where markers overlap. */
  function choose(event, hit) {
    if (hit.length < 2) return hit[0] && reveal(hit[0])();
    const item = (point) => {
      const show = ({ target }) => tip.showBeside(describe(point), target, pile);
      const click = () => {
        pile.hidePopover();
        reveal(point)();
      };
      return fill(html("button", { class: "link", click, mouseenter: show, focus: show, mouseleave: tip.hide, blur: tip.hide }, brief(point)), lighting(point), []);
    };
    pile.replaceChildren(...hit.slice(0, MOST_ROWS).map(item));
    pile.showPopover();
    placeNear(pile, event.clientX, event.clientY);
    pile.firstElementChild.focus({ preventScroll: true });
  }

  function connect({ point, element }, index, all) {
    const step = (by) => () => all.at((index + by) % all.length).element.focus();
    fill(element, {
      role: "button",
      tabindex: index ? -1 : 0,
      "aria-label": point.name,
      focus: () => {
        if (!element.matches(":focus-visible")) return;
        element.scrollIntoView({ block: "nearest" });
        tip.showBeside(describe(point), element);
      },
      blur: tip.hide,
      keydown: onKeys({ ArrowRight: step(1), ArrowDown: step(1), ArrowLeft: step(-1), ArrowUp: step(-1), Enter: reveal(point) }),
    }, []);
  }

  function drawLegend(legend, panel, kernels, roofs) {
    const named = kernels.filter((kernel) => kernel.number);
    const widthOf = names.rulerOf(legend);
    const row = ({ point, number, style, is_hollow, isOffScale }) => {
      const mousemove = (event) => hover(event, [point]);
      const after = isOffScale ? " (off the scale)" : "";
      const name = html("span", {}, names.fit(point.name, legend.clientWidth - 120 - widthOf(after), widthOf), after);
      const cells = [html("b", {}, number), plot.icon("core", style, is_hollow), name, html("span", { class: "number" }, point.share)];
      return fill(html("div", { class: "entry", mousemove, mouseleave: tip.hide, click: reveal(point) }, cells), lighting(point), []);
    };
    const levels = levelsOf(kernels);
    const notes = [
      kernels.length > named.length && `Grey: ${kernels.length - named.length} more.`,
      kernels.some((kernel) => kernel.isOffScale) && figure.off_scale,
      kernels.some((kernel) => !kernel.isOffScale && kernel.marks.length < kernel.places.length) && figure.levels_left_out,
      ...panel.notes,
    ];
    fill(legend, {}, [
      named.length > 0 && html("div", { class: "ends" }, html("b", {}, "Kernel"), html("b", {}, "Share of run")),
      named.map(row),
      levels.some((level) => level !== "core") && html("p", { class: "legend" }, levels.map((level) => html("span", {}, plot.icon(level), ` ${level}`))),
      roofs.length > 0 && html("p", { class: "legend" }, roofs.map((label) => html("span", {}, label))),
      html("p", { class: "quiet" }, notes.filter(Boolean).join(" ")),
    ]);
  }

  /** Returns the kernels that it drew. */
  function drawPanel(panel, isKept) {
    const hidden = hiddenLevels();
    const wanted = panel.kernels
      .map((kernel, nth) => ({ ...kernel, nth, point: pointsById.get(kernel.id), places: kernel.places.filter(([level]) => !hidden.includes(level)) }))
      .filter(({ point, places }) => isKept(point) && places.length);
    if (!wanted.length && figure.panels.length > 1) return [];
    const kernels = wanted.slice(0, figure.most_markers);
    for (const kernel of kernels.slice(0, figure.most_named)) {
      kernel.number = `${kernel.nth + 1}${kernel.is_above_roof ? "!" : ""}`;
      kernel.style = `--ink:${figure.palette[kernel.nth % figure.palette.length]}`;
    }
    const hit = (act) => (event) => act(event, plot.under(event, holder, kernels).map(({ point }) => point));
    const holder = html("div", { class: "axes", mousemove: hit(hover), click: hit(choose), mouseleave: tip.hide });
    const legend = html("div", { class: "key" });
    chart.append(html("figure", {}, html("h3", {}, panel.captions[0]), html("p", { class: "quiet" }, panel.captions[1]), html("div", {}, holder, legend)));
    const placesIn = (some) => some.reduce((sum, { places }) => sum + places.length, 0);
    const roofs = plot.draw(holder, panel, kernels, placesIn(wanted) === placesIn(panel.kernels));
    drawLegend(legend, panel, kernels, roofs);
    return kernels;
  }

  function tableOf(columns, listed) {
    const link = (point) => html("button", { class: "link", click: reveal(point) }, names.shorten(point.name, 120));
    const verdicts = table(columns, listed.map((point) => [link(point), ...point.cells.slice(1)]));
    listed.forEach((point, index) => fill(verdicts.rows[index + 1], lighting(point), []));
    return verdicts;
  }

  function update() {
    const matches = matcher(filter);
    const isKept = (point) => matches(point.name, point.label);
    // The page keeps its length, and so its place, while the panels are away.
    chart.style.minHeight = `${chart.offsetHeight}px`;
    chart.replaceChildren();
    const kernels = figure.panels.flatMap((panel) => drawPanel(panel, isKept));
    chart.style.minHeight = "";
    kernels.forEach(connect);
    drawn = new Map(kernels.map((kernel) => [kernel.point, kernel]));
    const tables = data.verdicts.map(({ device, columns, points }) => {
      const kept = points.filter(isKept);
      return kept.length ? [
        data.verdicts.length > 1 && html("h3", {}, device),
        tableOf(columns, kept.slice(0, MOST_ROWS)),
        kept.length > MOST_ROWS && html("p", { class: "quiet" }, "Filter to see the shorter ones."),
      ] : [];
    });
    byId("verdicts").replaceChildren(html("div", {}, ...tables));
    fitTables(byId("verdicts"));
    byId("point-count").textContent = `${kernels.length} of ${points.length} drawn`;
  }

  for (const panel of figure.panels) {
    panel.scale = [panel.scale.x, panel.scale.y];
    for (const [, place] of panel.kernels.flatMap(({ places }) => places)) place[0] ??= Infinity;
  }
  const boxes = levelsOf(figure.panels.flatMap(({ kernels }) => kernels))
    .map((level) => html("input", { type: "checkbox", autocomplete: "off", value: level, change: update }));
  const hiddenLevels = () => boxes.filter((box) => !box.checked).map((box) => box.value);
  levelBoxes.append(...boxes.map((box) => html("label", {}, box, ` ${levelName(box.value)}`)));
  filter.addEventListener("input", update);
  layout.onChange(update);
  session.add("roofline", () => ({ text: filter.value, hidden: hiddenLevels() }), ({ text = "", hidden = [] } = {}) => {
    filter.value = text;
    for (const box of boxes) box.checked = !hidden.includes(box.value);
    update();
  });
})();
