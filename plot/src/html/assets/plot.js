// Lays out one panel of the roofline, for the room that it has and the kernels that are wanted.
// Places are [FLOP/byte, GFLOP/s], and spots are [x, y] in pixels.

const plot = (() => {
  const shapes = Object.fromEntries(data.figure?.shapes ?? []);
  /** How far inside the frame the arrow of a point beyond it stands. */
  const INSET = 11;
  /** The empty decades that the axes cross for a kernel, and for the roof above one. */
  const [NEAR_KERNEL, NEAR_ROOF] = [2, 3];
  const TEXT_HEIGHT = 9;
  /** In a narrower plot, a roof's label has no room for its rate. */
  const NARROW = 480;
  const svg = (tag, attributes = {}, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
  const line = ([x1, y1], [x2, y2], kind) => svg("line", { x1, y1, x2, y2, class: kind });
  const offset = ([x, y], angle, ahead, above = 0) =>
    [x + ahead * Math.cos(angle) - above * Math.sin(angle), y - ahead * Math.sin(angle) - above * Math.cos(angle)];
  const distance = (a, b) => Math.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2);
  const steps = (count) => Array.from({ length: Math.max(0, count) }, (_, index) => index);
  const along = (from, angle, length, above) => steps(length / 6 + 1).map((step) => offset(from, angle, 6 * step, above));
  const turned = (text, [x, y], angle, attributes) =>
    svg("text", { x, y, transform: angle ? `rotate(${(-angle * 180) / Math.PI} ${x} ${y})` : null, ...attributes }, text);

  /** The powers of ten that hold `kernels` and the roofs right above them. Outliers count only where there is nothing else. */
  function scaleFor(panel, kernels) {
    const places = kernels.flatMap((kernel) => kernel.places.map(([level, place]) => ({ level, logs: place.map(Math.log10) })));
    const isNear = (scale, gap) => ({ logs }) =>
      scale.every(([low, high], axis) => logs[axis] === Infinity || (logs[axis] >= low - gap && logs[axis] <= high + gap));
    const around = (some) => [0, 1].map((axis) => {
      const logs = some.map(({ logs }) => logs[axis]).filter(Number.isFinite);
      return logs.length ? logs.reduce(([low, high], log) => [Math.min(low, log), Math.max(high, log)], [Infinity, -Infinity]) : panel.scale[axis];
    });
    const usual = places.filter(isNear(panel.scale, 0.25));
    const bulk = usual.length ? usual : places.slice(0, 1);
    const held = places.filter(isNear(around(bulk), usual.length ? 0 : NEAR_KERNEL));
    const peak = (panel.roofs.find((roof) => roof.kind === "compute" && roof.weight === "main") ?? { value: Infinity }).value;
    const roofAbove = ({ level, logs: [x, y] }) => {
      const slopes = panel.roofs.filter((roof) => roof.kind === "bandwidth");
      const slope = slopes.find((roof) => roof.level === level) ?? slopes[0];
      const height = Math.min(Math.log10(peak), Math.log10(slope?.value ?? Infinity) + x);
      return Math.abs(height - y) <= NEAR_ROOF ? [{ logs: [x, height] }] : [];
    };
    return around([...held, ...held.flatMap(roofAbove)]);
  }

  function axis([least, most], from, to, fewestDecades) {
    const margin = Math.max(0.06 * (most - least), 0.25, (fewestDecades - (most - least)) / 2);
    const [low, high] = [least - margin, most + margin];
    const decade = (to - from) / (high - low);
    const raised = (sign) => "⁰¹²³⁴⁵⁶⁷⁸⁹"[sign] ?? "⁻";
    const spell = (digit, power) =>
      low > -4 && high < 6 ? (digit * 10 ** power).toFixed(Math.max(0, -power)) : `${digit > 1 ? `${digit}×` : ""}10${[...`${power}`].map(raised).join("")}`;
    const isNamed = (digit, power) =>
      digit === 1 ? power % Math.ceil((from < to ? 50 : 20) / Math.abs(decade)) === 0 : digit === 3 && high - low < 2.1;
    const at = (value) => from + (Math.log10(value) - low) * decade;
    const ticks = steps(high - low + 2).flatMap((step) => steps(9).map((index) => [index + 1, Math.floor(low) + step]))
      .map(([digit, power]) => ({ at: at(digit * 10 ** power), text: isNamed(digit, power) && spell(digit, power) }))
      .filter((tick) => (tick.at - from) * (tick.at - to) <= 0);
    const within = (spot, inset) => Math.max(Math.min(from, to) + inset, Math.min(Math.max(from, to) - inset, spot));
    return { low: 10 ** low, high: 10 ** high, from, to, decade, at, ticks, within };
  }

  const grid = (x, y, titles) => [
    ...x.ticks.flatMap(({ at, text }) => [
      line([at, y.from], [at, y.from + (text ? 6 : 3)], "tick"),
      text && line([at, y.from], [at, y.to], "grid"),
      text && svg("text", { x: at, y: y.from + 20, "text-anchor": "middle" }, text),
    ]),
    ...y.ticks.flatMap(({ at, text }) => [
      line([x.from, at], [x.from - (text ? 6 : 3), at], "tick"),
      text && line([x.from, at], [x.to, at], "grid"),
      text && svg("text", { x: x.from - 8, y: at + 4, "text-anchor": "end" }, text),
    ]),
    svg("rect", { x: x.from, y: y.to, width: x.to - x.from, height: y.from - y.to, class: "tick" }),
    turned(titles[0], [(x.from + x.to) / 2, y.from + 40], 0, { "text-anchor": "middle" }),
    turned(titles[1], [12, (y.from + y.to) / 2], Math.PI / 2, { "text-anchor": "middle" }),
  ];

  /** The part of each roof that is in the frame. */
  function segments(roofs, x, y) {
    const highest = (kind) => Math.max(0, ...roofs.filter((roof) => roof.kind === kind).map(({ value }) => value)) || Infinity;
    return roofs.flatMap((roof) => {
      const { value } = roof;
      const ends = roof.kind === "compute"
        ? [Math.max(x.low, value / highest("bandwidth")), value >= y.low && value <= y.high ? x.high : 0].map((at) => [at, value])
        : [Math.max(x.low, y.low / value), Math.min(x.high, Math.min(y.high, highest("compute")) / value)].map((at) => [at, at * value]);
      const [from, to] = ends.map((end) => [x.at(end[0]), y.at(end[1])]);
      const angle = roof.kind === "compute" ? 0 : Math.atan2(-y.decade, x.decade);
      return ends[0][0] < ends[1][0] ? [{ ...roof, from, to, angle, length: distance(from, to) }] : [];
    });
  }

  /** Puts each label where it covers least of what is in the frame, which is kept as discs. */
  function labeller(x, y, widthOf) {
    const taken = [];
    const avoid = (spots, radius, cost) => spots.forEach((spot) => taken.push({ spot, radius, cost }));
    function write(text, choices, attributes) {
      const width = widthOf(text);
      const spine = ({ start, angle }) => along(offset(start, angle, 3), angle, Math.max(0, width - 3), TEXT_HEIGHT / 2);
      const cost = (choice) => {
        const near = taken.filter(({ spot }) => Math.abs(spot[0] - choice.start[0]) + Math.abs(spot[1] - choice.start[1]) < 1.5 * width + 40);
        const costAt = (at) => near.reduce((sum, { spot, radius, cost }) => sum + (distance(at, spot) < radius + 6 ? cost : 0), 0) +
          (x.within(at[0], 6) === at[0] && y.within(at[1], 6) === at[1] ? 0 : 500);
        return spine(choice).reduce((sum, at) => sum + costAt(at), choice.cost);
      };
      const best = choices.map((choice) => ({ ...choice, cost: cost(choice) })).reduce((a, b) => (b.cost < a.cost ? b : a));
      avoid(spine(best), 6, 80);
      const ground = [[-2, -1], [width + 2, -1], [width + 2, TEXT_HEIGHT + 1], [-2, TEXT_HEIGHT + 1]].map((at) => offset(best.start, best.angle, ...at));
      return { ...best, element: svg("g", attributes, svg("polygon", { points: ground.join(" ") }), turned(text, best.start, best.angle)) };
    }
    return { avoid, write, widthOf };
  }

  /** Beside its line where no other is as near, and else on it. Null if the line is too short to bear it. */
  function roofLabel(roof, roofs, labels) {
    const { from, angle, length, text } = roof;
    if (!text) return null;
    const gaps = roofs.filter((other) => other !== roof && other.kind === roof.kind)
      .map((other) => (from[0] - other.from[0]) * Math.sin(angle) + (from[1] - other.from[1]) * Math.cos(angle));
    const crowding = (low, high) => 100 * gaps.filter((gap) => gap >= low && gap < high).length;
    const sides = [
      [5, crowding(2, TEXT_HEIGHT + 15)],
      [-5 - TEXT_HEIGHT, 2 + crowding(-TEXT_HEIGHT - 15, -2)],
      [-TEXT_HEIGHT / 2, 30 + crowding(-TEXT_HEIGHT, TEXT_HEIGHT)],
    ];
    const room = length - labels.widthOf(text) - 8;
    const choices = sides.flatMap(([above, cost]) => steps(room / 16 + 1).map((step) =>
      ({ start: offset(from, angle, angle ? 16 * step : room - 16 * step, above), angle, cost: cost + 0.4 * step })));
    return labels.write(text, choices, { class: `label ${roof.weight}` }).element;
  }

  function number({ number, marks }, labels) {
    const { spot, reach } = marks.at(-1);
    const half = [labels.widthOf(number) / 2, TEXT_HEIGHT / 2];
    const choices = [4, 16, 30].flatMap((gap) => steps(12).map((step) => {
      const way = Math.PI * (step / 6 - 0.25);
      const [x, y] = offset(spot, way, reach + gap + Math.hypot(half[0] * Math.cos(way), half[1] * Math.sin(way)) + 1);
      return { start: [x - half[0], y + half[1]], angle: 0, cost: gap - 0.2 * Math.cos(way), gap, way };
    }));
    const { element, gap, way } = labels.write(number, choices, { class: "label number" });
    return [gap > 4 && line(offset(spot, way, reach), offset(spot, way, reach + gap), "tick"), element];
  }

  const arrow = (tip, angle, length) => [
    line(offset(tip, angle, -length), offset(tip, angle, -7), "shaft"),
    svg("polygon", { points: [tip, offset(tip, angle, -9, 4.5), offset(tip, angle, -9, -4.5)].join(" ") }),
  ];

  function marker(level, [cx, cy], r, isHollow) {
    const points = shapes[level].map(([x, y]) => [cx + r * x, cy + r * y]).join(" ");
    return svg(points ? "polygon" : "circle", { class: isHollow ? "hollow" : null, ...(points ? { points } : { cx, cy, r }) });
  }

  /** Where a kernel's markers stand. A level far to the right has next to no traffic, and a kernel off the scale needs one arrow. */
  function marksOf({ places, radius }, x, y) {
    const marks = places.map(([level, place]) => {
      const truly = [x.at(place[0]), y.at(place[1])];
      const outward = [truly[0] - x.within(truly[0], 0), y.within(truly[1], 0) - truly[1]].map(Math.sign);
      if (!outward.some(Boolean)) return { level, spot: truly, reach: radius * Math.hypot(...(shapes[level][0] ?? [1])) };
      return { level, spot: [x.within(truly[0], INSET), y.within(truly[1], INSET)], reach: INSET, beyond: Math.atan2(outward[1], outward[0]), isRight: outward[0] > 0 };
    });
    return marks.every((mark) => "beyond" in mark) ? marks.slice(0, 1) : marks.filter((mark) => !mark.isRight);
  }

  const markers = (kernel) => kernel.marks.map(({ level, spot, reach, beyond }) => svg("g", { "data-level": level },
    beyond != null ? arrow(offset(spot, beyond, INSET - 1), beyond, 20) : [
      ...(kernel.is_incomplete && kernel.number ? arrow([spot[0], spot[1] - reach - 15], Math.PI / 2, 14) : []),
      marker(level, spot, kernel.radius, kernel.is_hollow),
    ]));

  /** The line through its levels, and the range of its ranks. */
  function links({ marks, ranks, isOffScale }, y) {
    const x = marks.at(-1).spot[0];
    const ends = ranks && !isOffScale ? ranks.map((rate) => y.within(y.at(rate), 0)) : [];
    return [
      ...marks.slice(1).map((mark, index) => line(marks[index].spot, mark.spot)),
      ...ends.flatMap((end, index) => [line([x - 5, end], [x + 5, end]), index > 0 && line([x, ends[0]], [x, end])]),
    ];
  }

  /**
   * Draws `kernels` into `holder`, and gives each its `marks`, its `element`, and whether it `isOffScale`.
   * Returns the labels of the roofs for which there was no room.
   */
  function draw(holder, panel, kernels, isWhole) {
    const width = holder.clientWidth;
    const height = Math.round(Math.max(380, Math.min(0.8 * width, layout.isPaper() ? 480 : Math.min(560, innerHeight - 130))));
    const [xs, ys] = isWhole || !kernels.length ? panel.scale : scaleFor(panel, kernels);
    const fewestDecades = isWhole ? 2.2 : 1.2;
    const widthOf = names.rulerOf(holder);
    const y = axis(ys, height - 48, 6, fewestDecades);
    const x = axis(xs, 30 + Math.max(...y.ticks.map(({ text }) => widthOf(text || ""))), width - 16, fewestDecades);
    const roofs = segments(panel.roofs, x, y);
    for (const roof of roofs) {
      roof.text = [roof.label, roof.label.split(":")[0]].slice(width < NARROW ? 1 : 0).find((text) => widthOf(text) + 16 < roof.length);
    }
    const labels = labeller(x, y, widthOf);
    for (const kernel of kernels) {
      kernel.marks = marksOf(kernel, x, y);
      kernel.isOffScale = kernel.marks.some((mark) => "beyond" in mark);
      kernel.element = svg("g", { class: "point", "data-point": kernel.id, style: kernel.style }, markers(kernel));
    }
    // Markers in one spot are one obstacle.
    const marks = kernels.flatMap(({ marks, number }) => marks.map((mark) => ({ ...mark, cost: number ? 60 : 15 })));
    for (const [{ spot, reach, cost }] of Map.groupBy(marks, ({ spot }) => `${spot.map((at) => at >> 2)}`).values()) labels.avoid([spot], reach, cost);
    for (const { from, angle, length } of roofs) labels.avoid(along(from, angle, length), 1, 1);
    const named = kernels.filter((kernel) => kernel.number);
    holder.replaceChildren(svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": "Roofline" },
      grid(x, y, panel.titles),
      roofs.map(({ from, to, weight }) => line(from, to, `roof ${weight}`)),
      named.map((kernel) => svg("g", { class: "links", style: kernel.style }, links(kernel, y), number(kernel, labels))),
      roofs.map((roof) => roofLabel(roof, roofs, labels)),
      // No label hides a marker. Grey ones lie beneath all others, and large ones beneath small ones.
      [...kernels.slice(named.length), ...named].map((kernel) => kernel.element)));
    return roofs.filter(({ text, label }) => text !== label).map(({ label }) => label);
  }

  /** The kernels with a marker under the pointer, the nearest first. */
  function under(event, holder, kernels) {
    const { left, top } = holder.firstElementChild.getBoundingClientRect();
    const pointer = [event.clientX - left, event.clientY - top];
    const away = ({ marks }) => Math.min(...marks.map(({ spot, reach }) => (distance(spot, pointer) <= reach + 3 ? distance(spot, pointer) : Infinity)));
    return kernels.filter((kernel) => away(kernel) < Infinity).sort((a, b) => away(a) - away(b));
  }

  const icon = (level, style, isHollow) => svg("svg", { class: "icon", viewBox: "0 0 16 16", style, "aria-hidden": true }, marker(level, [8, 9], 5, isHollow));
  return { draw, under, icon };
})();
