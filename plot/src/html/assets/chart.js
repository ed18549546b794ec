// Draws roofs and points on logarithmic axes.

const SHAPES = {
  core: { sign: "●", path: "M-1 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0" },
  L1: { sign: "●", path: "M-1 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0" },
  L2: { sign: "▲", path: "M0-1.25L1.15.8H-1.15Z" },
  L3: { sign: "◆", path: "M0-1.25L1.25 0 0 1.25-1.25 0Z" },
  DRAM: { sign: "■", path: "M-.9-.9H.9V.9H-.9Z" },
};

const LETTER_WIDTH = 7.2;
const isFree = (box, taken) =>
  taken.every(({ x, y, width, height }) => box.x >= x + width || x >= box.x + box.width || box.y >= y + height || y >= box.y + box.height);

/** A logarithmic axis that holds all `values` and two powers of ten, from one pixel to another. */
function logAxis(values, from, to) {
  const high = Math.log10(largest(values)) + 0.3;
  const low = Math.min(Math.log10(smallest(values)) - 0.4, Math.floor(high) - 1.1);
  const [first, stride] = [Math.ceil(low), Math.ceil((high - low) / 12)];
  const ticks = Array.from({ length: Math.floor((high - first) / stride) + 1 }, (_, index) => Number(`1e${first + index * stride}`));
  const place = (value) => from + ((Math.log10(value) - low) / (high - low)) * (to - from);
  return Object.assign(place, { ticks, from, to, least: 10 ** low, most: 10 ** high });
}

function drawAxes(x, y) {
  const tick = (value) => (value >= 1e-4 && value <= 1e6 ? String(Number(value.toPrecision(1))) : value.toExponential(0));
  return [
    ...x.ticks.flatMap((value) => [
      svg("line", { class: "grid", x1: x(value), x2: x(value), y1: y.from, y2: y.to }),
      svg("text", { x: x(value), y: y.from + 16, "text-anchor": "middle" }, tick(value)),
    ]),
    ...y.ticks.flatMap((value) => [
      svg("line", { class: "grid", x1: x.from, x2: x.to, y1: y(value), y2: y(value) }),
      svg("text", { x: x.from - 6, y: y(value) + 4, "text-anchor": "end" }, tick(value / 1e9)),
    ]),
    svg("path", { class: "grid", fill: "none", d: `M${x.from} ${y.from}H${x.to}V${y.to}H${x.from}Z` }),
    svg("text", { x: (x.from + x.to) / 2, y: y.from + 36, "text-anchor": "middle" }, "Arithmetic intensity (FLOP/byte)"),
    svg("text", { transform: `translate(12 ${(y.from + y.to) / 2}) rotate(-90)`, "text-anchor": "middle" }, "GFLOP/s"),
  ];
}

/** Each roof ends where it meets the highest one of the other kind, or the frame. */
function drawRoofs(compute, bandwidth, x, y, taken) {
  const [peak, widest] = [compute, bandwidth].map((roofs) => (roofs.length ? largest(roofs.map(({ value }) => value)) : Infinity));
  let lastLabel = -Infinity;
  const flat = compute.toSorted((a, b) => b.value - a.value).flatMap(({ value, text, lower }) => {
    lastLabel = Math.max(y(value) + 4, lastLabel + 13);
    return [
      svg("line", { class: lower ? "roof lower" : "roof", x1: x(Math.max(x.least, value / widest)), x2: x.to, y1: y(value), y2: y(value) }),
      svg("text", { x: x.to + 6, y: lastLabel }, text),
    ];
  });
  const labels = [];
  const sloped = bandwidth.toSorted((a, b) => b.value - a.value).map(({ value, text, lower }) => {
    const ends = [Math.max(x.least, y.least / value), Math.min(x.most, Math.min(peak, y.most) / value)];
    const [[x1, y1], [x2, y2]] = ends.map((intensity) => [x(intensity), y(intensity * value)]);
    labels.push(drawSlopeLabel(text, x1, y1, x2, y2, taken));
    return svg("line", { class: lower ? "roof lower" : "roof", x1, y1, x2, y2 });
  });
  return [...flat, ...sloped, ...labels];
}

/** `text` above or below a line, at the first place along it that is not taken. */
function drawSlopeLabel(text, x1, y1, x2, y2, taken) {
  const [angle, length] = [Math.atan2(y2 - y1, x2 - x1), Math.hypot(x2 - x1, y2 - y1)];
  const boxes = ({ along, lift }) => [...text].slice(0, 40).map((_, index) => {
    const far = along + LETTER_WIDTH * index;
    return { x: x1 + far * Math.cos(angle) + lift * Math.sin(angle) - 2, y: y1 + far * Math.sin(angle) - lift * Math.cos(angle) - 5, width: 10, height: 10 };
  });
  const steps = Math.max(1, Math.floor((length - LETTER_WIDTH * text.length) / 20));
  const places = [9, -11].flatMap((lift) => Array.from({ length: steps }, (_, step) => ({ along: 12 + 20 * step, lift })));
  const place = places.find((place) => boxes(place).every((box) => isFree(box, taken))) ?? places[0];
  taken.push(...boxes(place));
  return svg("text", { class: "label", transform: `translate(${x1} ${y1}) rotate(${(angle * 180) / Math.PI})`, x: place.along, y: 4 - place.lift }, text);
}

/** Names beside their marks, wherever they cover no other name or mark. */
function drawNames(marks, x, taken) {
  return marks.slice(0, 12).map(({ point, places, radius }) => {
    const text = shorten(point.name, 28);
    const [width, height, gap] = [LETTER_WIDTH * text.length, 13, radius + 5];
    const offsets = [[gap, -height / 2], [-gap - width, -height / 2], [-width / 2, gap], [-width / 2, -gap - height], [gap, gap], [-gap - width, -gap - height]];
    const boxes = places.toReversed().flatMap((place) => offsets.map(([right, down]) => ({ x: place.x + right, y: place.y + down, width, height })));
    const box = boxes.find((box) => box.x > x.from && box.x + width < x.to && isFree(box, taken));
    if (!box) return null;
    taken.push(box);
    return svg("text", { class: "label", x: box.x + width / 2, y: box.y + 10, "text-anchor": "middle", style: `color:${point.colour}` }, text);
  });
}

/** The chart of `shown`, and the element of each point. The axes also hold the rest of `points`. */
function rooflineChart({ roofs, points, shown, levels, width }) {
  const height = 480;
  const [compute, bandwidth] = ["compute", "bandwidth"].map((kind) => roofs.filter((roof) => roof.kind === kind));
  const ridges = compute.filter(({ lower }) => !lower).flatMap((flat) => bandwidth.map((sloped) => flat.value / sloped.value));
  const x = logAxis([0.1, 5, ...ridges, ...points.flatMap((point) => point.intensities.map(([, intensity]) => intensity))], 56, width - 215);
  const y = logAxis([...compute.map(({ value }) => value), ...bandwidth.map(({ value }) => value * 0.1), ...points.map(({ rate }) => rate)], height - 44, 10);

  const marks = shown.map((point) => ({
    point,
    radius: 4 + 7 * Math.sqrt(Math.min(1, point.share)),
    places: point.intensities.filter(([level]) => levels.has(level)).map(([level, intensity]) => ({ level, x: x(intensity), y: y(point.rate) })),
  })).filter(({ places }) => places.length);
  const elements = new Map(marks.map(({ point, places, radius }) => {
    const shape = (place) => svg("path", { d: SHAPES[place.level].path, transform: `translate(${place.x} ${place.y}) scale(${radius})`, "vector-effect": "non-scaling-stroke" });
    const across = places.map((place) => place.x);
    const link = svg("line", { x1: smallest(across), x2: largest(across), y1: y(point.rate), y2: y(point.rate) });
    return [point, svg("g", { class: point.uncertain ? "point uncertain" : "point", style: `color:${point.colour}` }, link, places.map(shape))];
  }));
  const taken = marks.flatMap(({ places, radius }) => [
    ...places.map((place) => ({ x: place.x - radius, y: place.y - radius, width: 2 * radius, height: 2 * radius })),
    { x: Math.min(places[0].x, places.at(-1).x), y: places[0].y, width: Math.abs(places.at(-1).x - places[0].x), height: 1 },
  ]);
  const isWanted = (name) => levels.has(name) || !points.some((point) => point.intensities.some(([level]) => level === name));
  const slopes = bandwidth.filter(({ name, lower }) => isWanted(lower ? "DRAM" : name));
  const names = drawNames(marks, x, taken);
  const chart = svg("svg", { width, height, role: "group", "aria-label": "Roofline" },
    drawAxes(x, y), drawRoofs(compute, slopes, x, y, taken), [...elements.values()].reverse(), names);
  return { chart, elements };
}
