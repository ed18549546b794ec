// What the views share. Users' text only ever becomes text nodes and attribute values, never markup.
// Figures arrive as text, spelt as in the terminal; the numbers beside them serve only to sort and to size.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

/** An element. A function among the attributes listens to the event of that name. */
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** A list of [name, value] pairs, without those that have no value. */
const facts = (pairs) =>
  html("dl", { class: "facts" }, pairs.filter(([, value]) => value).flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]));

function table(columns, rows) {
  const cell = (tag) => (value, index) => html(tag, { class: columns[index].is_text ? null : "number" }, value);
  return html("table", {},
    html("thead", {}, html("tr", {}, columns.map(({ heading }) => heading).map(cell("th")))),
    html("tbody", {}, rows.map((row) => html("tr", {}, row.map(cell("td"))))));
}

/** Storage may be switched off, and the history refuses too many changes. The page works without them. */
function unlessDenied(action) {
  try {
    action();
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
  }
}

/** A test for whether any of some texts contains what was typed in `input`, in any letter case. */
function matcher(input) {
  const wanted = input.value.trim().toLowerCase();
  return (...texts) => texts.some((text) => text?.toLowerCase().includes(wanted));
}

/** Moves a floating `box` next to a point of the window, on the side that has room. */
function placeNear(box, x, y) {
  Object.assign(box.style, { left: 0, top: 0 });
  const place = (at, size, room) => `${Math.max(4, at + 14 + size < room ? at + 14 : at - 14 - size)}px`;
  Object.assign(box.style, { left: place(x, box.offsetWidth, document.documentElement.clientWidth), top: place(y, box.offsetHeight, innerHeight) });
}

const tip = {
  show(content, x, y) {
    const box = byId("tip");
    box.replaceChildren(...content);
    box.hidden = false;
    placeNear(box, x, y);
  },
  /** Beneath `element`, and clear of the `list` that it may be in. */
  showBeside(content, element, list) {
    const { left, width, bottom } = element.getBoundingClientRect();
    const around = list?.getBoundingClientRect();
    const x = around && (around.right + 460 < innerWidth ? around.right - 8 : around.left + 8);
    this.show(content, x ?? left + width / 2, bottom - 8);
  },
  hide() {
    byId("tip").hidden = true;
  },
};

/** A listener that calls the action named like the key, in place of what the browser would do. */
const onKeys = (actions) => (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
  event.preventDefault();
  actions[event.key]();
};

/** The tree's nodes, parents first, and one node for each label over all of its places. */
const [nodes, labels] = [data.tree.rows, data.labels.rows];
[...nodes, ...labels].forEach((node, id) => {
  const parent = nodes[node.parent];
  Object.assign(node, { id, parent, children: [], depth: parent ? parent.depth + 1 : 0, label: node.label ?? node.name });
  parent?.children.push(node);
});
const ancestors = (node) => (node.parent ? [...ancestors(node.parent), node.parent] : []);
/** The entry of `map` under a name that the user chose, which may be that of something inherited. */
const entry = (map, name) => (Object.hasOwn(map, name) ? map[name] : undefined);

addEventListener("keydown", (event) => event.key === "Escape" && tip.hide());
