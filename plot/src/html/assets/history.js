// Keeps each view's state in the browser's history, so that Back, Forward and a reload restore a view
// together with its controls. The controls have `autocomplete="off"`, or the browser would restore them alone.

const session = (() => {
  const views = new Map();
  // A file that was written anew has other rows.
  const page = `${nodes.length} ${byId("data").textContent.length}`;
  const saved = () => (history.state?.page === page ? history.state : null);
  const snapshot = () => ({ page, ...Object.fromEntries([...views].map(([name, { save }]) => [name, save()])) });

  function keep() {
    const state = snapshot();
    if (JSON.stringify(state) !== JSON.stringify(history.state)) unlessDenied(() => history.replaceState(state, ""));
  }

  for (const type of ["input", "change", "click", "keyup", "toggle"]) addEventListener(type, () => setTimeout(keep), true);
  addEventListener("popstate", () => {
    tip.hide();
    if (!saved()) return keep();
    for (const [name, { save, restore }] of views) {
      if (JSON.stringify(save()) !== JSON.stringify(saved()[name])) restore(saved()[name]);
    }
  });
  addEventListener("load", keep);

  return {
    /** Starts a view. `restore` gets what `save` gave, or nothing on a first visit. */
    add(name, save, restore) {
      views.set(name, { save, restore });
      restore(saved()?.[name]);
    },
    /** Begins a step to the section `id`, from which Back returns. */
    leaveFor(id) {
      keep();
      unlessDenied(() => history.pushState(snapshot(), "", `#${id}`));
      tip.hide();
    },
  };
})();
