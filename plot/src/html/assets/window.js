// The window's width, paper, and the colour scheme.

/** Tells the views when to lay themselves out again. */
const layout = (() => {
  const root = document.documentElement;
  const views = [];
  let [width, onScreen] = [root.clientWidth, null];
  const redraw = () => views.forEach((draw) => draw());

  /** Paper cannot be scrolled or clicked, so the page is laid out whole, at a width that fits it. */
  function usePaper(isPaper) {
    if (isPaper === Boolean(onScreen)) return;
    const before = onScreen;
    onScreen = isPaper ? { top: scrollY, closed: [...document.querySelectorAll("details:not([open], .why)")] } : null;
    for (const list of (onScreen ?? before).closed) list.open = isPaper;
    root.classList.toggle("paper", isPaper);
    redraw();
    if (before) scrollTo(0, before.top);
  }

  new ResizeObserver(() => {
    if (onScreen || width === root.clientWidth) return;
    width = root.clientWidth;
    requestAnimationFrame(redraw);
  }).observe(root);
  addEventListener("beforeprint", () => usePaper(true));
  addEventListener("afterprint", () => usePaper(false));
  matchMedia("print").addEventListener("change", (event) => usePaper(event.matches));
  return { onChange: (draw) => views.push(draw), isPaper: () => Boolean(onScreen) };
})();

/** A table that is too wide becomes a list, in which each figure stands after its heading. */
function fitTables(within = document) {
  const tables = [...within.querySelectorAll(".scroll table:not(.source)")];
  tables.forEach((table) => table.classList.remove("stacked"));
  for (const table of tables.filter((table) => table.offsetWidth > table.closest(".scroll").clientWidth + 1)) {
    const [head, ...rows] = table.rows;
    for (const cell of rows.flatMap((row) => [...row.cells])) cell.dataset.heading = head.cells[cell.cellIndex].textContent;
    table.classList.add("stacked");
  }
}
layout.onChange(fitTables);
addEventListener("toggle", (event) => fitTables(event.target), true);
fitTables();

(() => {
  const root = document.documentElement;
  const KEY = "kroof-theme";
  const recall = () => unlessDenied(() => localStorage[KEY] && (root.dataset.theme = localStorage[KEY]));
  byId("theme").addEventListener("click", () => {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = isDark ? "light" : "dark";
    unlessDenied(() => (localStorage[KEY] = root.dataset.theme));
  });
  addEventListener("pageshow", recall);
  recall();

  // The links may take several lines, beneath which nothing is to be scrolled.
  const nav = document.querySelector("nav");
  const clearNav = () => root.style.setProperty("--nav", `${getComputedStyle(nav).position === "sticky" ? nav.offsetHeight : 0}px`);
  addEventListener("resize", clearNav);
  clearNav();
})();
