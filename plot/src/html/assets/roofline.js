// Filters, tooltips and links for the roofline's plot and tables.

(() => {
  if (!data.verdicts.length) return;
  const MOST_ROWS = 200;
  const [chart, filter, levelBoxes] = ["chart", "roofline-filter", "levels"].map(byId);
  const points = data.verdicts.flatMap(({ columns, points }) => points.map((point) => Object.assign(point, { columns, name: point.cells[0] })));
  const partsById = Map.groupBy(chart.querySelectorAll("[data-point]"), (part) => Number(part.dataset.point));
  /** A point's markers, lines, number and line of the legend. */
  const partsOf = (point) => partsById.get(point.id) ?? [];
  const markersOf = (point) => partsOf(point).filter((part) => part.matches(".point"));
  const reveal = (point) => () => why.open(point.label) || tree.reveal({ label: point.label });
  const show = (element, isShown) => element.setAttribute("display", isShown ? "inline" : "none");
  let markers = [];

  const describe = (point) => [
    html("strong", {}, shorten(point.name, 300)),
    facts([...point.columns.map(({ heading }, index) => [heading, point.cells[index]]).slice(1), ...point.facts]),
    ...point.notes.map((note) => html("p", { class: "quiet" }, note)),
  ];

  function connect(point) {
    const mousemove = (event) => tip.show(describe(point), event.clientX, event.clientY);
    for (const part of partsOf(point)) fill(part, { mousemove, mouseleave: tip.hide, click: reveal(point) }, []);
    for (const marker of markersOf(point)) {
      const step = (by) => () => markers.at((markers.indexOf(marker) + by) % markers.length).focus();
      fill(marker, {
        role: "button",
        "aria-label": point.name,
        focus: () => tip.showBeside(describe(point), marker),
        blur: tip.hide,
        keydown: onKeys({ ArrowRight: step(1), ArrowDown: step(1), ArrowLeft: step(-1), ArrowUp: step(-1), Enter: reveal(point) }),
      }, []);
    }
  }

  function tableOf(columns, listed) {
    const link = (point) => html("button", { class: "link", tabindex: -1, click: reveal(point) }, shorten(point.name, 120));
    const verdicts = table(columns, listed.map((point) => [link(point), ...point.cells.slice(1)]));
    listed.forEach((point, index) => {
      const light = (on) => () => markersOf(point).forEach((marker) => marker.classList.toggle("lit", on));
      fill(verdicts.rows[index + 1], { mouseenter: light(true), mouseleave: light(false) }, []);
    });
    return verdicts;
  }

  function update() {
    const matches = matcher(filter);
    const isKept = (point) => matches(point.name, point.label);
    for (const point of points) partsOf(point).forEach((part) => show(part, isKept(point)));
    markers = points.filter(isKept).flatMap(markersOf);
    markers.forEach((marker, index) => marker.setAttribute("tabindex", index ? -1 : 0));
    const tables = data.verdicts.map(({ device, columns, points }) => {
      const kept = points.filter(isKept);
      return kept.length ? [
        data.verdicts.length > 1 && html("h3", {}, device),
        tableOf(columns, kept.slice(0, MOST_ROWS)),
        kept.length > MOST_ROWS && html("p", { class: "quiet" }, "Filter to see the shorter ones."),
      ] : [];
    });
    byId("verdicts").replaceChildren(html("div", {}, ...tables));
    byId("point-count").textContent = `${markers.length} of ${points.length} drawn`;
  }

  const partsByLevel = Map.groupBy(chart.querySelectorAll("[data-level]"), (part) => part.dataset.level);
  for (const [level, parts] of partsByLevel) {
    if (!parts.some((part) => part.closest(".point"))) continue;
    const change = (event) => parts.forEach((part) => show(part, event.target.checked));
    levelBoxes.append(html("label", {}, html("input", { type: "checkbox", checked: "", value: level, change }), ` ${level === "core" ? "loads and stores" : level}`));
  }
  // As an image with a title, it would hide its markers from a screen reader and cover our tooltips with its own.
  chart.querySelector("title").remove();
  fill(chart.firstElementChild, { role: "group", "aria-label": "Roofline" }, []);
  points.forEach(connect);
  filter.addEventListener("input", update);
  update();
})();
