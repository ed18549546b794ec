// The roofline's controls, tooltips and table.

(() => {
  if (!data.rooflines.length) return;
  const MOST_SHOWN = 200;
  const [frame, filter, device, levelBoxes, allRoofs] = ["chart", "roofline-filter", "device", "levels", "all-roofs"].map(byId);
  const current = () => data.rooflines[device.selectedIndex];
  const isPlotted = (point) => point.intensities.length > 0;
  let levels = new Set();

  const describe = (point) => [
    html("strong", {}, shorten(point.name, 300)),
    facts([...current().headings.slice(1).map((heading, index) => [heading, point.cells[index]]), ...point.facts]),
    ...point.notes.map((note) => html("p", { class: "quiet" }, note)),
  ];

  function makeInteractive(elements) {
    const all = [...elements.values()];
    [...elements].forEach(([point, element], index) => {
      const reveal = () => tree.reveal({ label: point.label });
      const step = (by) => () => all.at((index + by) % all.length).focus();
      fill(element, {
        tabindex: index ? -1 : 0,
        role: "button",
        "aria-label": point.name,
        mousemove: (event) => tip.show(describe(point), event.clientX, event.clientY),
        mouseleave: tip.hide,
        focus: () => tip.showBeside(describe(point), element),
        blur: tip.hide,
        click: reveal,
        keydown: onKeys({ ArrowRight: step(1), ArrowDown: step(1), ArrowLeft: step(-1), ArrowUp: step(-1), Enter: reveal }),
      }, []);
    });
  }

  function drawTable(shown, elements) {
    const name = (point) => html("div", { class: "named" },
      html("span", { class: "swatch", style: `background:${isPlotted(point) ? point.colour : "none"}` }),
      html("button", { class: "link", tabindex: -1, click: () => tree.reveal({ label: point.label }) }, shorten(point.name, 120)));
    const rows = shown.map((point) => [name(point), ...point.cells, html("span", { class: "quiet" }, point.notes[0])]);
    const verdicts = table([...current().headings, ""], rows, [current().headings.length]);
    shown.forEach((point, index) => {
      const light = (on) => () => elements.get(point)?.classList.toggle("lit", on);
      fill(verdicts.rows[index + 1], { mouseenter: light(true), mouseleave: light(false) }, []);
    });
    byId("verdicts").replaceChildren(verdicts);
  }

  function draw() {
    const { points } = current();
    const roofs = current().roofs.filter((roof) => roof.used || allRoofs.checked);
    const matches = matcher(filter);
    const matching = points.filter((point) => matches(point.name, point.label));
    const shown = matching.slice(0, MOST_SHOWN);
    const plotted = [...points.slice(0, MOST_SHOWN), ...shown].filter(isPlotted);
    const width = Math.max(720, frame.clientWidth);
    const isEmpty = !roofs.length && !plotted.length;
    const { chart, elements } = isEmpty ? { chart: "", elements: new Map() } : rooflineChart({ roofs, points: plotted, shown: shown.filter(isPlotted), levels, width });
    frame.replaceChildren(chart);
    makeInteractive(elements);
    drawTable(shown, elements);
    byId("point-count").textContent = `${elements.size} of ${points.length} drawn${matching.length > shown.length ? "; filter to see the shorter ones" : ""}`;
  }

  function chooseDevice() {
    const { points, description } = current();
    points.filter(isPlotted).forEach((point, index) => (point.colour = index < 8 ? `var(--colour${index})` : "var(--quiet)"));
    const known = new Set(points.flatMap((point) => point.intensities.map(([level]) => level)));
    levels = new Set(Object.keys(SHAPES).filter((level) => known.has(level)));
    const change = (level) => (event) => {
      levels[event.target.checked ? "add" : "delete"](level);
      draw();
    };
    const box = (level) => html("label", {}, html("input", { type: "checkbox", checked: "", value: level, change: change(level) }),
      ` ${SHAPES[level].sign} ${level === "core" ? "loads and stores" : level}`);
    levelBoxes.replaceChildren(...[...levels].map(box));
    byId("roofline-description").textContent = description;
  }

  device.append(...data.rooflines.map((roofline) => html("option", {}, roofline.device)));
  device.parentElement.hidden = data.rooflines.length < 2;
  device.addEventListener("change", () => {
    chooseDevice();
    draw();
  });
  filter.addEventListener("input", draw);
  allRoofs.addEventListener("change", draw);
  chooseDevice();
  drawToFit(frame, draw);
})();
