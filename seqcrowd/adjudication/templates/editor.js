// The expert's own answer: spans with other bounds or labels, or another value.
// A draft's spans are `{first, last, label}`, in tokens, and `active` is the one being changed.

function spanInText({ first, last, label }) {
  const { offsets } = view.question;
  return { start: offsets[first][0], end: offsets[last][1], label };
}

function spanInTokens({ start, end, label }) {
  const { offsets } = view.question;
  const first = offsets.findIndex((token) => token[1] > start);
  return { first, last: offsets.findLastIndex((token) => token[0] < end), label };
}

/** Return the reading that an own answer starts from: the one pointed at, or the likeliest. */
function startingReading() {
  const readings = keyedReadings();
  return document.activeElement.reading ?? readings.find((reading) => !isNone(reading)) ?? readings[0];
}

function startEditing() {
  const { kind, earlier } = view.question;
  const reading = startingReading();
  const earlierSpans = document.activeElement.reading ? null : earlier?.spans;
  document.activeElement.blur();
  if (kind === "spans") {
    view.draft = { spans: (earlierSpans ?? reading.spans).map(spanInTokens), active: 0 };
    if (!view.draft.spans.length) addSpan();
  } else {
    view.draft = {};
    showValues(reading);
  }
  showDraft();
  $("values").querySelector("input")?.focus();
}

function stopEditing() {
  view.draft = null;
  showDraft();
}

function showDraft() {
  showEditor();
  showText();
}

function showEditor() {
  const spans = view.draft?.spans;
  document.body.classList.toggle("editing", Boolean(view.draft));
  $("choosing").hidden = Boolean(view.draft);
  $("editor").hidden = !view.draft;
  $("span-editor").hidden = !spans;
  $("value-editor").hidden = Boolean(spans);
  if (!spans) return;
  const buttons = spans.map((span, i) =>
    element(
      "button",
      { type: "button", ariaPressed: i === view.draft.active, onclick: () => activate(i) },
      quoted(spanInText(span)),
    ),
  );
  $("draft").replaceChildren(...(spans.length ? buttons : ["Nothing here"]));
  for (const button of $("labels").children) button.ariaPressed = button.value === activeSpan()?.label;
  $("remove-span").disabled = !spans.length;
  $("next-span").hidden = spans.length < 2;
}

const activeSpan = () => view.draft.spans[view.draft.active];

function activate(index) {
  view.draft.active = index;
  showDraft();
}

function likeliestLabel() {
  return keyedReadings().flatMap((reading) => reading.spans)[0]?.label ?? [...view.colours.keys()][0];
}

/** Add a span: on the whole dispute if it is the first, else on the token after the others. */
function addSpan() {
  const { spans } = view.draft;
  const [[start, end]] = view.question.covers;
  const span = spanInTokens({ start, end, label: activeSpan()?.label ?? likeliestLabel() });
  if (spans.length) {
    span.first = span.last = Math.min(Math.max(...spans.map(({ last }) => last)) + 1, view.question.offsets.length - 1);
  }
  activate(spans.push(span) - 1);
}

function removeSpan() {
  view.draft.spans.splice(view.draft.active, 1);
  activate(view.draft.spans.length - 1);
}

function setLabel(label) {
  if (!activeSpan()) addSpan();
  activeSpan().label = label;
  showDraft();
}

/** Move an edge of the active span by one token, or step through the labels. */
function pressArrow({ key, shiftKey }) {
  const span = activeSpan();
  if (!span) return;
  if (key === "ArrowUp" || key === "ArrowDown") {
    const labels = [...view.colours.keys()];
    setLabel(labels.at((labels.indexOf(span.label) + (key === "ArrowUp" ? -1 : 1)) % labels.length));
    return;
  }
  const onward = textDirection(view.question.text) === "rtl" ? "ArrowLeft" : "ArrowRight";
  const moved = (token) => Math.max(0, Math.min(token + (key === onward ? 1 : -1), view.question.offsets.length - 1));
  if (shiftKey) {
    span.first = moved(span.first);
    span.last = Math.max(span.first, span.last);
  } else {
    span.last = moved(span.last);
    span.first = Math.min(span.first, span.last);
  }
  showDraft();
}

/** Give the active span the bounds of the words that are selected with the mouse. */
function takeSelection() {
  const stretch = view.question?.kind === "spans" ? selectedStretch($("text")) : null;
  if (!stretch) return;
  const { first, last } = spanInTokens({ start: stretch[0], end: stretch[1] });
  if (first < 0 || last < first) return;
  getSelection().removeAllRanges();
  view.draft ??= { spans: [], active: 0 };
  if (!activeSpan()) addSpan();
  Object.assign(activeSpan(), { first, last });
  showDraft();
}

/** Show a box to tick for each of several values, and a field for one that is typed. */
function showValues(reading) {
  const { kind, choices, multiple } = view.question;
  const boxes = (multiple ? choices : []).map((value) => {
    const box = element("input", { type: "checkbox", value, checked: reading.values.includes(value) });
    return element("label", {}, box, " ", element("bdi", {}, value));
  });
  const placeholder = multiple ? "Another value" : `${kind === "relation" ? "Relation" : "Value"}; empty for none`;
  const field = element("input", { dir: "auto", ariaLabel: placeholder, placeholder, autocomplete: "off" });
  field.setAttribute("list", "choices");
  $("values").replaceChildren(...boxes, field);
  $("choices").replaceChildren(...choices.map((value) => element("option", { value })));
  $("reverse-label").hidden = kind !== "relation";
  $("reverse").checked = Boolean(reading.reverse[0]);
}

function saveDraft() {
  if (view.draft.spans) {
    const spans = view.draft.spans.map(spanInText).map(({ start, end, label }) => [start, end, label]);
    return answer({ spans });
  }
  const inputs = [...$("values").querySelectorAll("input:checked, input:not([type=checkbox])")];
  return answer({ values: inputs.map((input) => input.value), reverse: $("reverse").checked });
}
