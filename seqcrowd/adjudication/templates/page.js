// Sends the expert's actions to the server, and connects keys and buttons.

const POLL_INTERVAL = 2000; // milliseconds
const KEY_HINTS = { Escape: "Esc", Enter: "↵" };

let isWaiting = false;

function showAlert(error) {
  $("alert").hidden = !error;
  $("alert").textContent = error?.message ?? "";
  document.body.classList.toggle("offline", [0, 403].includes(error?.status));
}

function showProgress(progress) {
  const { settled, left, skipped, errors, outdated, failure } = progress;
  view.progress = progress;
  for (const [id, n] of Object.entries({ settled, left, errors })) $(id).textContent = Math.round(n).toLocaleString("en");
  $("skipped").textContent = skipped ? ` (${skipped.toLocaleString("en")} skipped)` : "";
  $("bar").value = settled / Math.max(settled + left, 1);
  $("refitting").classList.toggle("active", progress.refitting);
  $("refitting").ariaHidden = !progress.refitting;
  $("undo").disabled = !progress.canUndo;
  const notices = [];
  if (outdated) notices.push(`Not applied, as the text has changed or is gone: ${plural(outdated, "decision")}. See the history.`);
  if (failure) notices.push(`Your answers are saved, but the model could not learn from them. ${failure}`);
  $("notice").textContent = notices.join(" ");
  $("notice").hidden = !notices.length;
  const waiting = left > skipped ? `, and ${(left - skipped).toLocaleString("en")} more wait for those` : "";
  $("finished-text").textContent = `You settled ${plural(settled, "dispute")}.${skipped ? ` You skipped ${skipped}${waiting}.` : ""}`;
  $("finished-skipped").hidden = !skipped;
}

/**
 * Make a request that returns a question, and show that with the message that `confirm` makes.
 * Until then further requests are ignored, so that no key answers a question unseen.
 */
async function request(name, body, confirm) {
  if (isWaiting) return;
  isWaiting = true;
  document.body.ariaBusy = true;
  let [state, trouble] = [null, null];
  try {
    state = await call(name, body);
  } catch (error) {
    trouble = error;
    if (error.status === 409) state = await call("next").catch(() => null);
  }
  isWaiting = false;
  document.body.ariaBusy = false;
  showAlert(trouble);
  $("status").textContent = trouble ? "" : confirm(state);
  if (!state) return;
  view.revision = state.progress.revision;
  showProgress(state.progress);
  showQuestion(state.question);
}

/** Send an answer to the question on show; an empty one skips it. */
function answer(content) {
  const places = placeBoxes().flatMap((box, i) => (box.checked ? [i] : []));
  const body = { key: view.question.key, revision: view.revision, note: $("note").value, places, ...content };
  return request("answer", body, ({ saved, elsewhere }) => {
    if (saved === null) return "Skipped.";
    return `✓ Saved${elsewhere ? ` in ${elsewhere + 1} places` : ""}: ${saved}`;
  });
}

/** Keep the figures current while the model refits, and notice if the server is gone. */
async function poll() {
  try {
    const progress = await call("progress");
    if (document.body.matches(".offline")) showAlert(null);
    if (progress.revision >= view.revision) showProgress(progress);
    const mayHaveMore = !view.question && progress.left > progress.skipped;
    if (mayHaveMore) await request("next", {}, () => $("status").textContent);
  } catch (error) {
    showAlert(error);
  }
  setTimeout(poll, POLL_INTERVAL);
}

const placeBoxes = () => [...$("places").querySelectorAll("input")];

function tickAll() {
  const checked = placeBoxes().some((box) => !box.checked);
  for (const box of placeBoxes()) box.checked = checked;
  $("elsewhere").scrollIntoView({ block: "nearest" });
}

function toggleNames() {
  view.hideNames = !view.hideNames;
  $("toggle-names").textContent = view.hideNames ? "Show names" : "Hide names";
  if (view.question) showReadings();
}

function giveKey(button, key) {
  button.ariaKeyShortcuts = button.dataset.key = key;
  button.dataset.hint = KEY_HINTS[key] ?? key;
}

/** Move the focus to the next or previous of some controls. */
function moveFocus(controls, step) {
  const at = controls.indexOf(document.activeElement);
  controls.at(at < 0 ? Math.min(step, 0) : (at + step) % controls.length)?.focus();
}

/** Return what a key does at the moment, or nothing if it is the browser's. */
function actionOf(event) {
  const { key, target } = event;
  const step = { ArrowDown: 1, ArrowUp: -1 }[key];
  if ($("history").open && step) return () => moveFocus([...$("decisions").querySelectorAll(":enabled")], step);
  if (document.querySelector("dialog[open]")) return null;
  const isFinal = key === "Enter" || key === "Escape";
  if (target === $("note")) return isFinal ? () => target.blur() : null;
  if (target.matches("input:not([type=checkbox])") && !isFinal) return null;
  if (key === "Enter" && target.matches("button:focus-visible")) return null;
  if (view.draft?.spans && key.startsWith("Arrow")) return () => pressArrow(event);
  if (step && !view.draft) return () => moveFocus([...$("readings").children, ...placeBoxes()], step);
  // On some keyboards the digits need Shift, so their keys count too.
  const keys = [key.length === 1 ? key.toLowerCase() : key, event.code.replace(/^Digit/, "")];
  const buttons = [...document.querySelectorAll("[data-key]")].filter((button) => button.checkVisibility());
  const button = keys.map((name) => buttons.find(({ dataset }) => dataset.key === name)).find(Boolean);
  if (!button) return null;
  return event.repeat ? () => {} : () => button.click();
}

function connect() {
  const clicks = {
    undo: () => request("undo", { revision: view.revision }, () => "Undone. Here it is again."),
    skip: () => answer({}),
    leave: () => request("next", {}, () => ""),
    edit: startEditing,
    save: saveDraft,
    cancel: stopEditing,
    download,
    "add-span": addSpan,
    "remove-span": removeSpan,
    "next-span": () => activate((view.draft.active + 1) % view.draft.spans.length),
    "tick-all": tickAll,
    "toggle-names": toggleNames,
    "open-history": () => openHistory(false),
    "finished-skipped": () => openHistory(true),
    "open-export": openExport,
    "finished-export": openExport,
    "open-help": () => $("help").showModal(),
    "add-note": () => Object.assign($("note"), { hidden: false }).focus(),
    "toggle-text": () => {
      view.wholeText = !view.wholeText;
      showText();
      $("text").querySelector(".passage")?.scrollIntoView({ block: "center" });
    },
  };
  for (const [id, action] of Object.entries(clicks)) $(id).onclick = action;
  for (const button of document.querySelectorAll("[data-key]")) giveKey(button, button.dataset.key);
  for (const button of document.querySelectorAll(".close")) button.onclick = () => button.closest("dialog").close();
  $("search").oninput = $("only-skipped").onchange = showHistory;

  const readingUnder = ({ target }) => view.rows[target.closest("tr.reading")?.dataset.row]?.index;
  $("text").onmouseover = (event) => pointAt(readingUnder(event));
  $("text").onmouseleave = () => pointAt();
  $("text").onclick = (event) => {
    if (!view.draft && readingUnder(event) !== undefined) answer({ reading: readingUnder(event) });
  };
  document.onmouseup = takeSelection;
  // The second click of a double click would land on the next question.
  const isDouble = (event) => event.detail > 1 && event.target.closest("#choosing, tr.reading");
  document.addEventListener("click", (event) => isDouble(event) && event.stopPropagation(), true);
  document.onkeydown = (event) => {
    const action = event.ctrlKey || event.metaKey || event.altKey || event.isComposing ? null : actionOf(event);
    if (!action) return;
    event.preventDefault();
    action();
  };
}

async function start() {
  connect();
  const project = await call("project");
  view.colours = new Map(project.labels);
  view.hideNames = $("toggle-names").hidden = project.namesHidden;
  $("file").textContent = project.file;
  $("format").append(...project.formats.map((name) => element("option", {}, name)));
  project.labels.forEach(([label], i) => {
    const button = element("button", { type: "button", className: "small", value: label }, labelChip(label));
    button.onclick = () => setLabel(label);
    if (i < 9) giveKey(button, `${i + 1}`);
    $("labels").append(button);
  });
  await request("next", {}, () => `Decisions are saved in ${project.file}, under the name ${project.expert}.`);
  setTimeout(poll, POLL_INTERVAL);
}

start().catch(showAlert);
