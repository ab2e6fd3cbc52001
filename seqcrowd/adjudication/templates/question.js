// Shows one question: its text, a button for each reading, and the phrase's other places.

const $ = (id) => document.getElementById(id);
const plural = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

/** All that the page shows. `draft` is the answer being edited, if any. */
const view = { colours: new Map(), question: null, progress: null, draft: null, hideNames: false, wholeText: false };

function isNone({ spans, values }) {
  return view.question.kind === "spans" ? !spans.length : !values.length;
}

/** Return the readings in the order of their keys, each with its `index` for the server. */
function keyedReadings() {
  const readings = view.question.readings.map((reading, index) => ({ ...reading, index }));
  const others = readings.filter((reading) => !isNone(reading));
  return [
    ...others.map((reading, i) => ({ ...reading, key: i < 9 ? `${i + 1}` : "" })),
    ...readings.filter(isNone).map((reading) => ({ ...reading, key: "0" })),
  ];
}

function voters({ votes, annotators, spans, values }, most) {
  if (!votes) return isNone({ spans, values }) ? "no votes" : "the model";
  if (view.hideNames) return plural(votes, "vote");
  return annotators.slice(0, most).join(", ") + (votes > most ? ` +${votes - most}` : "");
}

function labelChip(label) {
  const chip = element("bdi", { className: "label" }, label);
  chip.style.setProperty("--hue", view.colours.get(label) ?? "");
  return chip;
}

function wordsOf({ start, end }) {
  return element("bdi", {}, shortened(view.question.characters.slice(start, end).join("")));
}

const quoted = (span) => element("span", { className: "quoted" }, wordsOf(span), " ", labelChip(span.label));

function describe(reading) {
  const { kind } = view.question;
  if (isNone(reading)) return [{ spans: "Nothing here", relation: "No relation" }[kind] ?? "No value"];
  if (kind === "spans") return reading.spans.map(quoted);
  const bold = (value) => element("b", {}, element("bdi", {}, value));
  if (kind !== "relation") return [bold(reading.values.join(", "))];
  return reading.values.map((label, i) => {
    const [head, tail] = reading.reverse[i] ? reading.spans.toReversed() : reading.spans;
    return element("span", { className: "quoted" }, wordsOf(head), " → ", bold(label), " → ", wordsOf(tail));
  });
}

function title({ kind, name, readings }) {
  if (kind === "relation") return ["How are A and B related?"];
  if (kind !== "spans") return ["What is the ", element("bdi", {}, name), ` of this ${kind === "class" ? "text" : "span"}?`];
  const marked = readings.filter((reading) => reading.spans.length);
  if (!marked.some((reading) => reading.votes)) return ["Did everybody miss this span?"];
  return [marked.length > 1 ? "Which reading is right?" : "Is this a span?"];
}

function rows() {
  const { kind, readings, context } = view.question;
  const drawn = [];
  if (kind === "spans") {
    for (const reading of keyedReadings().filter(({ spans }) => spans.length)) {
      const name = `${reading.key || "·"}\u2002${voters(reading, 2)}`;
      drawn.push({ name, kind: "reading", spans: reading.spans, index: reading.index, optional: true });
    }
  } else {
    readings[0].spans.forEach((span, i) => {
      drawn.push({ name: kind === "relation" ? "AB"[i] : "Span", kind: "consensus", spans: [span], optional: true });
    });
  }
  if (view.draft?.spans) {
    const spans = view.draft.spans.map((span, i) => ({ ...spanInText(span), highlighted: i === view.draft.active }));
    drawn.unshift({ name: "Your answer", kind: "draft", spans, optional: true });
  }
  return [...drawn, { name: "Other spans", kind: "context", spans: context, optional: true }];
}

function showText() {
  view.rows = rows();
  const isCut = drawText($("text"), view.question, view.rows, view.colours, view.wholeText);
  $("toggle-text").hidden = !isCut && !view.wholeText;
  $("toggle-text").textContent = view.wholeText ? "Less text" : "Whole text";
}

/** Mark a reading both among the buttons and under the text; none, if `index` is undefined. */
function pointAt(index) {
  for (const button of $("readings").children) button.classList.toggle("pointed", button.reading.index === index);
  for (const row of $("text").querySelectorAll("tr.reading")) {
    row.classList.toggle("pointed", view.rows[row.dataset.row].index === index);
  }
}

function readingButton(reading) {
  const names = element("span", { className: "voters quiet" }, voters(reading, 8));
  if (!view.hideNames) names.title = reading.annotators.join(", ");
  const button = element(
    "button",
    { type: "button", reading, onclick: () => answer({ reading: reading.index }) },
    element("span", {}, ...describe(reading)),
    element("span", { className: "confidence", title: "The model's confidence" }, percent(reading)),
    names,
  );
  if (reading.key) giveKey(button, reading.key);
  button.onfocus = button.onmouseenter = () => pointAt(reading.index);
  button.onblur = button.onmouseleave = () => pointAt();
  return button;
}

function showReadings() {
  $("readings").replaceChildren(...keyedReadings().map(readingButton));
  showText();
}

function showPlaces({ places, placesInAll }) {
  const shown = placesInAll > places.length ? ` (${places.length} shown)` : "";
  $("elsewhere").hidden = !places.length;
  $("elsewhere-title").textContent = `Also in doubt in ${plural(placesInAll, "other place")}${shown}`;
  $("places").replaceChildren(
    ...places.map((place) => {
      const id = element("bdi", { className: "quiet" }, place.id ?? "");
      return element("label", {}, element("input", { type: "checkbox" }), excerpt(place), ...place.labels.map(labelChip), id);
    }),
  );
}

function showEarlier({ earlier, revisiting }) {
  $("leave").hidden = !revisiting;
  $("earlier").hidden = !revisiting;
  if (revisiting) {
    const what = element("b", {}, element("bdi", {}, earlier.answer ?? "skipped"));
    $("earlier").replaceChildren("Earlier: ", what, ` (${whoAndWhen(earlier)}). A new answer replaces it.`);
  }
  $("note").value = earlier?.note ?? "";
  $("note").hidden = !$("note").value;
}

function whoAndWhen({ expert, time }) {
  return `${expert}, ${new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" })}`;
}

function showQuestion(question) {
  document.activeElement.blur();
  Object.assign(view, { question, draft: null, wholeText: false });
  $("question").hidden = !question;
  $("finished").hidden = Boolean(question);
  showEditor();
  if (!question) return;
  question.characters = [...question.text];
  $("title").replaceChildren(...title(question));
  $("document-id").textContent = question.id ?? "";
  showEarlier(question);
  showPlaces(question);
  showReadings();
  scrollTo(0, 0);
  const first = $("text").querySelector("mark");
  if (first?.getBoundingClientRect().top > 0.75 * innerHeight) first.scrollIntoView({ block: "center" });
}
