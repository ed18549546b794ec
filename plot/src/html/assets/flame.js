// The flame graph: callers above, and each call as wide as its part of one metric.

(() => {
  const FRAME_HEIGHT = 23;
  const NARROWEST_PIXELS = 3;
  const [frames, metric] = ["frames", "flame-metric"].map(byId);
  let [zoomed, current] = [nodes[0], nodes[0]];
  let drawn = new Map();

  const frameOf = (node) => entry(node.frames, metric.value) ?? [0, "-", "-"];
  const widthOf = (node) => frameOf(node)[0];
  const valueOf = (node) => frameOf(node)[1];
  // A region's sampled functions are frames too, although the tree has no rows for them.
  for (const parent of nodes) {
    parent.functions = parent.functions.map(({ name, frame, facts }, index) => ({
      id: `${parent.id}-${index}`, name, parent, depth: parent.depth + 1, colour: "function",
      children: [], functions: [], frames: { wall_time: frame }, details: { facts },
    }));
  }
  const reveal = (node) => tree.reveal({ node: node.colour === "function" ? node.parent : node });
  const inside = (node) => [...node.children, ...node.functions].filter((child) => widthOf(child) > 0).sort((a, b) => widthOf(b) - widthOf(a));

  const describe = (node) => [
    html("strong", {}, names.shorten(node.name, 300)),
    facts([[metric.selectedOptions[0].text, valueOf(node)], ["Of the whole", frameOf(node)[2]], ...node.details.facts]),
  ];

  function draw() {
    const elements = [];
    const narrowest = NARROWEST_PIXELS / Math.max(frames.clientWidth, 1);
    const [pixels, textWidth] = [frames.clientWidth, names.rulerOf(frames)];
    let depths = 0;
    drawn = new Map();
    const add = (attributes, text, depth, left, width, content) => {
      depths = Math.max(depths, depth + 1);
      const style = `top:${depth * FRAME_HEIGHT}px;left:${100 * left}%;width:${100 * width}%`;
      const mousemove = (event) => tip.show(content(), event.clientX, event.clientY);
      elements.push(html("div", { ...attributes, style, mousemove, mouseleave: tip.hide }, width > 8 * narrowest && text(width * pixels - 9)));
      return elements.at(-1);
    };
    const addNode = (node, left, width) => {
      const attributes = {
        role: "treeitem",
        id: `frame-${node.id}`,
        class: `frame ${node.colour}${node.depth < zoomed.depth ? " above" : ""}`,
        "aria-level": node.depth + 1,
        "aria-label": `${node.name}, ${valueOf(node)}`,
        click: (event) => (event.shiftKey ? reveal(node) : zoom(node)),
      };
      // The name comes first, where there is no room for both.
      const text = (room) => {
        const value = ` (${valueOf(node)})`;
        const left = room - textWidth(value);
        if (left >= Math.min(textWidth(node.name), 160)) return [...names.fit(node.name, left, textWidth), value];
        return textWidth(`${node.name}…`) <= room ? [node.name, names.hide(value)] : names.fit(node.name, room, textWidth);
      };
      drawn.set(node, add(attributes, text, node.depth, left, width, () => describe(node)));
    };
    const addBranch = (node, left) => {
      const share = (part) => widthOf(part) / widthOf(zoomed);
      addNode(node, left, share(node) || 1);
      const children = inside(node);
      for (const child of children.filter((child) => share(child) >= narrowest)) {
        addBranch(child, left);
        left += share(child);
      }
      const rest = children.filter((child) => share(child) < narrowest);
      const width = rest.reduce((sum, child) => sum + share(child), 0);
      const text = `${rest.length} too small to draw`;
      if (width >= narrowest) add({ class: "frame rest" }, () => text, node.depth + 1, left, width, () => [text]);
    };
    ancestors(zoomed).forEach((node) => addNode(node, 0, 1));
    addBranch(zoomed, 0);
    frames.replaceChildren(html("div", { style: `height:${depths * FRAME_HEIGHT}px` }, elements));
    moveTo(drawn.has(current) ? current : zoomed);
  }

  function moveTo(node) {
    if (!drawn.has(node)) return;
    drawn.get(current)?.removeAttribute("aria-selected");
    current = node;
    const frame = drawn.get(node);
    frame.setAttribute("aria-selected", true);
    frames.setAttribute("aria-activedescendant", frame.id);
    if (!frames.matches(":focus-visible")) return;
    frame.scrollIntoView({ block: "nearest" });
    tip.showBeside(describe(node), frame);
  }

  function zoom(node) {
    zoomed = current = node;
    tip.hide();
    draw();
  }

  const beside = (by) => () => {
    const level = [...drawn.keys()].filter((node) => node.depth === current.depth);
    moveTo(level[level.indexOf(current) + by]);
  };
  frames.addEventListener("keydown", onKeys({
    ArrowUp: () => moveTo(current.parent),
    ArrowDown: () => moveTo(inside(current)[0]),
    ArrowLeft: beside(-1),
    ArrowRight: beside(1),
    Enter: () => zoom(current),
    Escape: () => zoom(nodes[0]),
    t: () => reveal(current),
  }));
  frames.addEventListener("blur", tip.hide);
  byId("flame-reset").addEventListener("click", () => zoom(nodes[0]));

  const clocks = new Map([["gpu_time", "GPU time"], ["wall_time", "Host time"]]);
  if (!nodes.some((node) => node.colour === "device")) clocks.delete("gpu_time");
  const metrics = new Set([...clocks.keys(), ...Object.keys(nodes[0].frames)]);
  metric.append(...[...metrics].map((name) => html("option", { value: name }, clocks.get(name) ?? name)));
  metric.addEventListener("change", () => zoom(nodes[0]));
  layout.onChange(draw);
  session.add("flame", () => ({ name: metric.value, id: zoomed.id }), ({ name, id } = {}) => {
    metric.value = metrics.has(name) ? name : metric.options[0].value;
    zoom(nodes.flatMap((node) => [node, ...node.functions]).find((node) => node.id === id) ?? nodes[0]);
  });
})();
