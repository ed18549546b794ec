// Opens a kernel's diagnosis from wherever the kernel is named.

const why = (() => {
  const byLabel = new Map([...document.querySelectorAll(".why")].reverse().map((row) => [row.dataset.kernel, row]));

  /** Returns whether the kernel has a diagnosis. */
  function open(label) {
    const row = byLabel.get(label);
    if (!row) return false;
    session.leaveFor("why");
    for (let around = row; around; around = around.parentElement.closest("details")) around.open = true;
    row.scrollIntoView({ block: "start" });
    row.firstElementChild.focus();
    return true;
  }

  /** A closed row has one line for its name, and one for its place. */
  function fitNames() {
    for (const part of ["strong", "code"]) {
      const cells = [...document.querySelectorAll(`.why > summary > ${part}`)];
      const room = cells[0]?.clientWidth;
      const widthOf = room && names.rulerOf(cells[0]);
      if (room) cells.forEach((cell) => cell.replaceChildren(...names.fit(cell.textContent, room - 4, widthOf)));
    }
  }

  const lists = [...document.querySelectorAll("details")];
  session.add("lists", () => lists.map((list) => list.open), (isOpen) => isOpen?.forEach((it, index) => lists[index] && (lists[index].open = it)));
  layout.onChange(fitNames);
  fitNames();

  const link = (label) => byLabel.has(label) && html("button", { class: "link", click: () => open(label) }, "Show why and where");
  for (const button of document.querySelectorAll("[data-label]")) fill(button.parentElement, {}, [" ", link(button.dataset.label)]);
  return { open, link };
})();
