// Shortens names so that they stay apart: both ends remain, and so do the places where similar names differ.

const names = (() => {
  const LIKENESS = 6;
  const WIDEST_RADIUS = 400;
  const ends = (name) => name.slice(0, LIKENESS) + name.slice(-LIKENESS);
  const all = [...nodes, ...labels, ...nodes.flatMap((node) => node.functions)].map(({ name }) => name);
  const alike = Map.groupBy(new Set([...all, ...data.verdicts.flatMap(({ points }) => points.map(({ cells }) => cells[0]))]), ends);
  const knownForks = new Map();
  const ruler = document.createElement("canvas").getContext("2d");

  /** Where `name` first differs from each name that has the same ends. */
  function forksOf(name) {
    const shared = (other) => {
      let length = 0;
      while (length < name.length && name[length] === other[length]) length++;
      return length;
    };
    if (!knownForks.has(name)) knownForks.set(name, [...new Set(alike.get(ends(name))?.map(shared))].sort((a, b) => a - b));
    return knownForks.get(name);
  }

  /** `name` as pieces that are kept and cut in turn. Around each fork stay `radius` characters, and twice that at the ends. */
  function cut(name, forks, radius) {
    const [end, side] = [Math.round(2 * radius), Math.floor(radius)];
    const whole = (at) => (/[\udc00-\udfff]/.test(name[at]) ? at - 1 : at);
    const spans = [...forks.map((at) => [at - side, at + side + 1]), [name.length - end, name.length]];
    const edges = [0, end];
    for (const [from, to] of spans.sort((a, b) => a[0] - b[0])) {
      if (from > edges.at(-1) + 2) edges.push(from, to);
      else edges.push(Math.max(edges.pop(), to));
    }
    return edges.slice(1).map((to, index) => name.slice(whole(edges[index]), whole(to)));
  }

  const spell = (pieces) => pieces.filter((_, index) => index % 2 === 0).join("…");

  function pieces(name, fits) {
    if (name.length < 4 * WIDEST_RADIUS && fits(name)) return [name];
    // Where not all forks have room, the last tell it from the names that are most like it.
    let forks = forksOf(name).filter((at) => at < name.length);
    while (forks.length && !fits(spell(cut(name, forks, 1)))) forks = forks.slice(1);
    let [low, high] = [0.5, WIDEST_RADIUS];
    while (high - low > 0.25) {
      const radius = (low + high) / 2;
      if (fits(spell(cut(name, forks, radius)))) low = radius;
      else high = radius;
    }
    return cut(name, forks, low);
  }

  /** Measures text as `element` would show it. */
  function rulerOf(element, weight) {
    const { fontWeight, fontSize, fontFamily } = getComputedStyle(element);
    const font = `${weight ?? fontWeight} ${fontSize} ${fontFamily}`;
    return (text) => Object.assign(ruler, { font }).measureText(text).width;
  }

  const hide = (text) => html("span", { class: "cut" }, text);

  /** Nodes that show `name` within `room`. What is cut is still there to be copied and read aloud. */
  const fit = (name, room, widthOf) => pieces(name, (text) => widthOf(text) <= room).map((piece, index) => (index % 2 ? hide(piece) : piece));

  return { rulerOf, hide, fit, shorten: (name, length) => spell(pieces(name, (text) => text.length <= length)) };
})();
