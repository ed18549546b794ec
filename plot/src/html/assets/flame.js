// The flame graph: callers above, and each call as wide as its part of one metric.

(() => {
  const FRAME_HEIGHT = 23;
  const NARROWEST_PIXELS = 3;
  const [frames, metric] = ["frames", "flame-metric"].map(byId);
  let [zoomed, current] = [nodes[0], nodes[0]];
  let widths = [];
  let drawn = new Map();

  /** In a flat profile a region stands beside its kernels, so a node without children counts only its own part. */
  function valueOf(node) {
    const isLeaf = !node.children.length;
    if (metric.value === "wall_time") return isLeaf && !node.on_device ? node.self : node.wall;
    const { total, self } = metricOf(node, metric.value) ?? {};
    return isLeaf ? (self ?? total) : total;
  }
  const spell = (value) => unitOf(metric.value, metricOf(nodes[0], metric.value)?.unit)(value);
  const spellValueOf = (node) => estimateSign(node, metric.value) + spell(valueOf(node));
  const inside = (node) => node.children.filter((child) => widths[child.id] > 0).sort((a, b) => widths[b.id] - widths[a.id]);

  /** Calls on several threads may sum to more than the call around them, which then widens. */
  function measure() {
    widths = nodes.map(() => 0);
    for (const node of nodes.toReversed()) {
      widths[node.id] = node.kind === "section" ? 0 : Math.max(widths[node.id], valueOf(node) ?? 0);
      if (node.parent) widths[node.parent.id] += widths[node.id];
    }
  }

  const describe = (node) => [
    html("strong", {}, shorten(node.name, 300)),
    facts([["Kind", node.kind], [metric.value, spellValueOf(node)], ["Of the whole", percent(valueOf(node) / widths[0])], ["Calls", count(node.calls)]]),
  ];

  function draw() {
    const elements = [];
    const narrowest = NARROWEST_PIXELS / Math.max(frames.clientWidth, 1);
    let depths = 0;
    drawn = new Map();
    const add = (attributes, text, depth, left, width, content) => {
      depths = Math.max(depths, depth + 1);
      const style = `top:${depth * FRAME_HEIGHT}px;left:${100 * left}%;width:${100 * width}%`;
      const mousemove = (event) => tip.show(content(), event.clientX, event.clientY);
      elements.push(html("div", { ...attributes, style, mousemove, mouseleave: tip.hide }, width > 8 * narrowest && text));
      return elements.at(-1);
    };
    const addNode = (node, left, width) => {
      const attributes = {
        role: "treeitem",
        id: `frame-${node.id}`,
        class: `frame ${colourOf(node)}${node.depth < zoomed.depth ? " above" : ""}`,
        "aria-level": node.depth + 1,
        "aria-label": `${node.name}, ${spellValueOf(node)}`,
        click: (event) => (event.shiftKey ? tree.reveal({ node }) : zoom(node)),
      };
      drawn.set(node, add(attributes, `${node.name} (${spellValueOf(node)})`, node.depth, left, width, () => describe(node)));
    };
    const addBranch = (node, left) => {
      const share = (part) => widths[part.id] / widths[zoomed.id];
      addNode(node, left, share(node) || 1);
      const children = inside(node);
      for (const child of children.filter((child) => share(child) >= narrowest)) {
        addBranch(child, left);
        left += share(child);
      }
      const rest = children.filter((child) => share(child) < narrowest);
      const width = rest.reduce((sum, child) => sum + share(child), 0);
      const text = `${rest.length} too small to draw (${spell(width * widths[zoomed.id])})`;
      if (width >= narrowest) add({ class: "frame rest" }, text, node.depth + 1, left, width, () => [text]);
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
    ArrowDown: () => moveTo(current.children.filter((child) => drawn.has(child)).sort((a, b) => widths[b.id] - widths[a.id])[0]),
    ArrowLeft: beside(-1),
    ArrowRight: beside(1),
    Enter: () => zoom(current),
    Escape: () => zoom(nodes[0]),
    t: () => tree.reveal({ node: current }),
  }));
  frames.addEventListener("blur", tip.hide);
  byId("flame-reset").addEventListener("click", () => zoom(nodes[0]));

  const preferred = nodes.some((node) => node.on_device) ? ["gpu_time", "wall_time"] : ["wall_time"];
  metric.append(...[...new Set([...preferred, ...[...additiveMetrics].sort()])].map((name) => html("option", { value: name }, name)));
  metric.addEventListener("change", () => {
    measure();
    zoom(nodes[0]);
  });
  measure();
  drawToFit(frames, draw);
})();
