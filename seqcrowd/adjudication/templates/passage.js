// The text of a dispute: drawn with its spans wherever one starts or ends, and plain in between.

const DRAWN_CONTEXT = 90; // characters on either side of an edge
const PLAIN_CONTEXT = 170; // and beyond those, unless the whole text is asked for
const CLASS_CONTEXT = 3000;
const LONG_DISPUTE = 80;

/** Return a stretch widened to whole tokens. */
function wholeTokens(offsets, start, end) {
  const first = offsets.find((token) => token[1] > start) ?? offsets[0];
  const last = offsets.findLast((token) => token[0] < end) ?? offsets.at(-1);
  return [first[0], last[1]];
}

/** Return the stretches to draw, so that the middle of a long span takes no rows. */
function drawnStretches(offsets, edges) {
  const stretches = [];
  for (const edge of edges.toSorted((a, b) => a - b)) {
    const [start, end] = wholeTokens(offsets, edge - DRAWN_CONTEXT, edge + DRAWN_CONTEXT);
    if (stretches.length && start - stretches.at(-1)[1] < DRAWN_CONTEXT) stretches.at(-1)[1] = end;
    else stretches.push([start, end]);
  }
  return stretches;
}

/** Return ascending stretches, with those that overlap made one. */
function disjoint(stretches) {
  const merged = [];
  for (const [start, end] of stretches.toSorted((a, b) => a[0] - b[0])) {
    if (merged.length && start <= merged.at(-1)[1]) merged.at(-1)[1] = Math.max(end, merged.at(-1)[1]);
    else merged.push([start, end]);
  }
  return merged;
}

/** Return what to highlight: the dispute or, in a long one, the words on which the readings differ. */
function highlights({ covers, offsets, readings }) {
  const marked = readings.filter(({ spans }) => spans.length);
  const differing = [];
  if (covers.some(([start, end]) => end - start > LONG_DISPUTE)) {
    offsets.forEach(([start, end], i) => {
      const labels = ({ spans }) => spans.filter((span) => span.start < end && start < span.end).map((span) => span.label);
      if (new Set(marked.map((reading) => labels(reading).join())).size < 2) return;
      if (i && differing.at(-1)?.[1] === offsets[i - 1][1]) differing.at(-1)[1] = end;
      else differing.push([start, end]);
    });
  }
  return differing.length ? differing : disjoint(covers);
}

/** Fill `box` with a question's text, and with `rows` of spans as `drawPassage` takes them. */
function drawText(box, question, rows, colours, whole) {
  const { text, characters, offsets } = question;
  const matches = highlights(question);
  const inQuestion = rows.filter((row) => row.kind !== "context").flatMap((row) => row.spans);
  const stretches = drawnStretches(offsets, inQuestion.flatMap(({ start, end }) => [start, end]));
  let [first, last] = [0, whole ? characters.length : Math.min(CLASS_CONTEXT, characters.length)];
  if (stretches.length && !whole) {
    [first, last] = wholeTokens(offsets, stretches[0][0] - PLAIN_CONTEXT, stretches.at(-1)[1] + PLAIN_CONTEXT);
  }
  const [isCutBefore, isCutAfter] = [first > offsets[0]?.[0], last < offsets.at(-1)?.[1]];

  const addPlain = (start, end) => {
    if (!characters.slice(start, end).join("").trim()) return;
    while (/\s/.test(characters[start])) start++;
    const words = element("span", {}, ...markedText(characters, start, end, matches));
    words.dataset.start = start;
    const [before, after] = [isCutBefore && start <= first ? "… " : "", isCutAfter && end === last ? " …" : ""];
    box.append(element("p", { dir: textDirection(text) }, before, words, after));
  };
  for (const old of box.querySelectorAll(".passage")) Drawing.resizes.unobserve(old);
  box.replaceChildren();
  let reached = first;
  for (const [start, end] of stretches) {
    addPlain(reached, start);
    drawPassage(box.appendChild(element("div")), { text, start, end, rows, colours, matches });
    reached = end;
  }
  addPlain(reached, last);
  return isCutBefore || isCutAfter;
}

/** Return the offsets of the text that is selected within `box`, or null. */
function selectedStretch(box) {
  const selection = getSelection();
  if (selection.isCollapsed) return null;
  const range = selection.getRangeAt(0);
  const pieces = [...box.querySelectorAll("[data-start]")].filter((piece) => range.intersectsNode(piece));
  if (!pieces.length) return null;
  const offset = (piece, node, within, otherwise) => {
    const before = new Range();
    before.selectNodeContents(piece);
    if (piece.contains(node)) before.setEnd(node, within);
    else if (otherwise === "start") before.collapse(true);
    return Number(piece.dataset.start) + [...before.toString()].length;
  };
  return [
    offset(pieces[0], range.startContainer, range.startOffset, "start"),
    offset(pieces.at(-1), range.endContainer, range.endOffset, "end"),
  ];
}

/** Return a phrase within its context, on a line. */
function excerpt({ before, phrase, after }) {
  const dir = textDirection(before + phrase + after);
  return element("span", { className: "excerpt", dir }, before, element("mark", {}, shortened(phrase)), after);
}

/** Return a text, without its middle if it is long. Words stay whole where there are spaces. */
function shortened(text) {
  const characters = [...text];
  if (characters.length <= 70) return text;
  const head = characters.slice(0, 32).join("").replace(/\s\S*$/, "");
  return `${head} … ${characters.slice(-32).join("").replace(/^\S*\s/, "")}`;
}
