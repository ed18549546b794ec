// Opens a kernel's diagnosis from wherever the kernel is named.

const why = (() => {
  const byLabel = new Map([...document.querySelectorAll(".why")].reverse().map((row) => [row.dataset.kernel, row]));

  /** Returns whether the kernel has a diagnosis. */
  function open(label) {
    const row = byLabel.get(label);
    if (!row) return false;
    for (let around = row; around; around = around.parentElement.closest("details")) around.open = true;
    row.scrollIntoView({ block: "start" });
    row.firstElementChild.focus();
    return true;
  }

  const link = (label) => byLabel.has(label) && html("button", { class: "link", click: () => open(label) }, "Show why and where");
  for (const button of document.querySelectorAll("[data-label]")) fill(button.parentElement, {}, [" ", link(button.dataset.label)]);
  return { open, link };
})();
