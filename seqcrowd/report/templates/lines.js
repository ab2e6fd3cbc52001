
// A grid that is wider than its box is folded into lines, like the staves of a score.

/** Return the runs of columns that fit on a line beside the first column, which holds names. */
function breakColumns([names, ...widths], room) {
  const runs = [];
  let used = Infinity;
  widths.forEach((width, column) => {
    if (used + width > room) {
      runs.push({ from: column });
      used = names;
    }
    used += width;
    runs.at(-1).to = column + 1;
  });
  return runs;
}

/** Return a copy of a grid with only a run of its columns. */
function cropGrid(grid, { from, to }) {
  const line = grid.cloneNode(true);
  for (const row of [...line.rows]) {
    let end = 0;
    for (const cell of [...row.cells].slice(1)) {
      const start = end;
      end += cell.colSpan;
      if (end <= from || start >= to) cell.remove();
      else cell.colSpan = Math.min(end, to) - Math.max(start, from);
      cell.querySelector(".bar")?.classList.toggle("cut-before", start < from);
      cell.querySelector(".bar")?.classList.toggle("cut-after", end > to);
    }
    if (row.matches(".rival") && !row.querySelector(".bar")) row.remove();
  }
  if (!line.querySelector(".bar")) for (const row of [...line.rows].slice(1)) row.remove();
  return line;
}

const unfolded = new Map();

/** Fold the grids whose boxes have come into view or changed their width. */
function foldGrids(boxes) {
  // All is measured before anything is changed, so that the browser lays the page out once.
  const shown = boxes.map((box) => ({ box, room: box.clientWidth })).filter(({ room }) => room);
  for (const { box } of shown.filter(({ box }) => !unfolded.has(box))) {
    const grid = box.firstElementChild;
    const widths = [...grid.rows[0].cells].map((cell) => cell.getBoundingClientRect().width);
    unfolded.set(box, { grid, widths });
  }
  for (const { box, room } of shown) {
    const state = unfolded.get(box);
    if (state.room === room) continue;
    state.room = room;
    box.replaceChildren(...breakColumns(state.widths, room).map((run) => cropGrid(state.grid, run)));
  }
}

const resizes = new ResizeObserver((entries) => {
  requestAnimationFrame(() => foldGrids(entries.map((entry) => entry.target)));
});
for (const box of document.querySelectorAll(".lines")) resizes.observe(box);
