"use strict";

// Draws a passage of text with rows of spans under it. The passage is folded into lines that fit
// its box, and words are spread where a label needs the room, so that no label is ever cut.

/** Return a new element. Strings among its children become text, never markup. */
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** Return "rtl" if most letters of a text run from right to left, else "ltr". */
function textDirection(text) {
  const letters = text.slice(0, 2000).match(/\p{L}/gu) ?? [];
  const leftward = letters.filter((letter) => /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/.test(letter));
  return 2 * leftward.length > letters.length ? "rtl" : "ltr";
}

/** Return the nodes for `characters` from `start` to `end`, with the `ranges` in <mark>. */
function markedText(characters, start, end, ranges) {
  const nodes = [];
  const slice = (from, to) => characters.slice(from, to).join("");
  for (const [from, to] of ranges) {
    if (to <= start || from >= end) continue;
    const [first, last] = [Math.max(from, start), Math.min(to, end)];
    nodes.push(slice(start, first), element("mark", {}, slice(first, last)));
    start = last;
  }
  return [...nodes, slice(start, end)];
}

/**
 * Draw a passage into `box`, and again whenever the width of the box changes.
 *
 * All offsets are code points of `text`. Each cell of text has its own in `data-start` and
 * `data-end`, and each line of a row has that row's index in `data-row`.
 *
 * @param {HTMLElement} box
 * @param {object} passage
 * @param {string} passage.text
 * @param {number} [passage.start] Where the part to draw begins; `passage.end` is where it ends.
 * @param {object[]} passage.rows Each has a `name`, a `kind` that becomes its class, and `spans`
 *   of `{start, end, label, confidence, differs, highlighted}`, of which the last three are
 *   optional. Spans may nest and overlap. A row may also have a `title`, `gaps` of `[start, end]`
 *   that were not read, and `optional`, which leaves it out of lines where it has no span.
 * @param {Map<string, string>} passage.colours The CSS colour of each label.
 * @param {number[][]} [passage.matches] Ascending stretches of text to highlight.
 */
function drawPassage(box, passage) {
  box.classList.add("passage");
  box.dir = textDirection(passage.text);
  box.drawing = new Drawing(box, passage);
  box.drawing.fit(box.clientWidth);
  Drawing.resizes.observe(box);
}

class Drawing {
  static CELL_PADDING = 5; // These three, in pixels, follow spans.css.
  static BAR_PADDING = 18;
  static NAME_PADDING = 10;
  static PRINTED_WIDTH = 620;
  static UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;
  static segmenter = new Intl.Segmenter(undefined, { granularity: "word" });
  static ruler = document.createElement("canvas").getContext("2d");
  static resizes = new ResizeObserver((entries) =>
    requestAnimationFrame(() => {
      const rooms = entries.map(({ target }) => target.clientWidth);
      entries.forEach(({ target }, i) => target.drawing.fit(rooms[i]));
    }),
  );

  constructor(box, { text, start = 0, end = Infinity, rows, colours, matches = [] }) {
    Object.assign(this, { box, colours, matches, characters: [...text] });
    this.start = start;
    this.end = Math.min(end, this.characters.length);
    this.rows = rows.map((row, index) => {
      const unread = (row.gaps ?? []).map(([start, end]) => ({ start, end, label: "not read", unread: true }));
      const bars = [...row.spans, ...unread].filter((bar) => bar.start < this.end && bar.end > start);
      return { ...row, index, bars: bars.sort((a, b) => b.end - b.start - (a.end - a.start)) };
    });
    this.bars = this.rows.flatMap((row) => row.bars);
    this.edges = new Set(this.bars.flatMap((bar) => [bar.start, bar.end]));
  }

  slice(start, end) {
    return this.characters.slice(start, end).join("");
  }

  /** Return the pieces of text between which a line may break: words, cut at the edges of spans. */
  words() {
    const words = [];
    let [offset, joins] = [this.start, false];
    for (const { segment } of Drawing.segmenter.segment(this.slice(this.start, this.end))) {
      if (Drawing.UNSPACED.test(segment)) joins = false;
      for (const character of segment) {
        const isSpace = /\s/.test(character);
        if (!isSpace && joins && !this.edges.has(offset)) words.at(-1).end++;
        else if (!isSpace) words.push({ start: offset, end: offset + 1 });
        joins = !isSpace;
        offset++;
      }
    }
    return words;
  }

  measure(text, font) {
    Drawing.ruler.font = font;
    return Math.ceil(Drawing.ruler.measureText(text).width);
  }

  /** Return the columns of a line of words, each wide enough for its text and the labels under it. */
  columns(words, room) {
    const columns = [];
    for (const { start, end } of words) {
      const last = columns.at(-1);
      const parted = (edge) => edge >= last.end && edge <= start;
      if (last && ![...this.edges].some(parted)) last.end = end;
      else columns.push({ start, end });
    }
    for (const column of columns) {
      const width = this.measure(this.slice(column.start, column.end), this.textFont) + Drawing.CELL_PADDING;
      column.width = words.length > 1 ? width : Math.min(width, room);
    }
    for (const bar of this.bars.toSorted((a, b) => a.end - a.start - (b.end - b.start))) {
      const above = columns.filter((column) => column.start < bar.end && column.end > bar.start);
      if (!above.length) continue;
      const needed = this.measure(`${bar.label} ${percent(bar)}`.trim(), this.barFont) + Drawing.BAR_PADDING;
      const lacking = Math.min(needed, room) - totalWidth(above);
      if (lacking > 0) for (const column of above) column.width += lacking / above.length;
    }
    return columns;
  }

  /** Draw the passage in lines of at most `width` pixels, unless it is hidden or already so drawn. */
  fit(width) {
    if (!width || width === this.width) return;
    this.width = width;
    const { fontSize, fontFamily } = getComputedStyle(this.box);
    this.textFont = `${fontSize} ${fontFamily}`;
    this.barFont = `600 12px ${fontFamily}`;
    const names = ["Consensus", ...this.rows.map((row) => row.name)];
    const longest = Math.max(...names.map((name) => this.measure(name, this.barFont)));
    const nameWidth = Math.min(longest + Drawing.NAME_PADDING, Math.max(0.25 * width, 84));
    const room = width - nameWidth - 2;
    const lines = [[]];
    for (const word of this.words()) {
      const line = lines.at(-1);
      if (line.length && totalWidth(this.columns([...line, word], room)) > room) lines.push([word]);
      else line.push(word);
    }
    this.box.replaceChildren(...lines.map((line) => this.table(this.columns(line, room), nameWidth)));
  }

  table(columns, nameWidth) {
    const corner = element("td");
    corner.style.width = `${nameWidth}px`;
    const cells = columns.map(({ start, end, width }) => {
      const cell = element("th", { scope: "col" }, ...markedText(this.characters, start, end, this.matches));
      Object.assign(cell.dataset, { start, end });
      cell.style.cssText = `width: ${width}px; box-sizing: border-box`;
      return cell;
    });
    const rows = this.rows.map((row) => ({ row, tracks: tracksOf(row.bars, columns) }));
    // A line of mere context needs no empty rows, unless the passage has nothing else.
    const needsRows = !this.bars.length || rows.some(({ row, tracks }) => tracks.length && !row.optional);
    const drawn = rows.flatMap(({ row, tracks }) => {
      if (!tracks.length && needsRows && !row.optional) tracks = [[]];
      return tracks.map((track, i) => this.row(row, i === 0, track, columns));
    });
    const table = element("table", { className: "grid" }, element("tr", {}, corner, ...cells), ...drawn);
    table.style.width = `${nameWidth + totalWidth(columns)}px`;
    return table;
  }

  row({ index, kind, name, title = "" }, isFirst, track, columns) {
    const cells = [element("th", { scope: "row", title }, element("bdi", {}, isFirst ? name : ""))];
    let next = 0;
    for (const { bar, from, to } of track.sort((a, b) => a.from - b.from)) {
      if (from > next) cells.push(element("td", { colSpan: from - next }));
      cells.push(element("td", { colSpan: to - from }, this.bar(bar, columns[from].start, columns[to - 1].end)));
      next = to;
    }
    if (next < columns.length) cells.push(element("td", { colSpan: columns.length - next }));
    const row = element("tr", { className: kind }, ...cells);
    row.dataset.row = index;
    return row;
  }

  bar(bar, start, end) {
    const node = element("span", { className: "bar" }, element("bdi", {}, bar.label));
    if (percent(bar)) node.append(" ", element("small", {}, percent(bar)));
    if (this.colours.has(bar.label)) node.style.setProperty("--hue", this.colours.get(bar.label));
    for (const state of ["differs", "highlighted", "unread"]) node.classList.toggle(state, Boolean(bar[state]));
    node.classList.toggle("cut-before", bar.start < start);
    node.classList.toggle("cut-after", bar.end > end);
    return node;
  }
}

const totalWidth = (columns) => columns.reduce((sum, column) => sum + column.width, 0);
const percent = ({ confidence }) => (confidence == null ? "" : `${Math.round(100 * confidence)}%`);

/** Put each bar that reaches into a line on the first track that has room for it. */
function tracksOf(bars, columns) {
  const tracks = [];
  for (const bar of bars) {
    const from = columns.findIndex((column) => column.end > bar.start);
    const to = columns.findLastIndex((column) => column.start < bar.end) + 1;
    if (from < 0 || to <= from) continue;
    const free = tracks.find((track) => track.every((other) => other.to <= from || other.from >= to));
    if (free) free.push({ bar, from, to });
    else tracks.push([{ bar, from, to }]);
  }
  return tracks;
}

/** Draw every passage that is shown anew: for paper if `printing`, else for its box. */
function fitPassages(printing) {
  const boxes = [...document.querySelectorAll(".passage")];
  const rooms = boxes.map((box) => Math.min(box.clientWidth, printing ? Drawing.PRINTED_WIDTH : Infinity));
  boxes.forEach((box, i) => box.drawing.fit(rooms[i]));
}
