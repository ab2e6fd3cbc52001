// The history and the export.

function openHistory(onlySkipped) {
  $("search").value = "";
  $("only-skipped").checked = onlySkipped;
  $("decisions").replaceChildren();
  $("history").showModal();
  showHistory();
}

async function showHistory() {
  const asked = () => ({ search: $("search").value, skipped: $("only-skipped").checked });
  const filter = asked();
  try {
    const { decisions, unlisted } = await call("history", filter);
    if (JSON.stringify(filter) !== JSON.stringify(asked())) return;
    const rest = unlisted ? `${plural(unlisted, "earlier decision")} not listed. Search to find them.` : "";
    const last = element("p", { className: "quiet" }, decisions.length ? rest : "No decisions to list.");
    $("decisions").replaceChildren(...decisions.map(decisionButton), last);
  } catch (error) {
    $("decisions").replaceChildren(error.message);
  }
}

function decisionButton(decision) {
  const facts = [decision.id, whoAndWhen(decision)].filter(Boolean).join(" · ");
  const button = element(
    "button",
    { type: "button", disabled: Boolean(decision.outdated) },
    element("b", {}, element("bdi", {}, decision.answer ?? "Skipped")),
    excerpt(decision),
  );
  if (decision.note) button.append(element("i", { dir: "auto" }, decision.note));
  if (decision.outdated) button.append(element("b", {}, "Not applied: this text has changed or is gone."));
  button.append(element("span", { className: "quiet" }, facts));
  button.onclick = () => {
    $("history").close();
    request("revisit", { number: decision.number }, () => "");
  };
  return button;
}

function openExport() {
  $("export-status").textContent = "";
  $("export").showModal();
}

async function download() {
  $("export-status").textContent = "Fitting to all your answers, then writing…";
  try {
    const response = await post("export", { format: $("format").value });
    const [name, warnings] = ["X-File-Name", "X-Warnings"].map((header) => response.headers.get(header));
    const href = URL.createObjectURL(await response.blob());
    element("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    $("export-status").textContent = [`Downloaded ${name}.`, ...JSON.parse(warnings)].join("\nWarning: ");
  } catch (error) {
    $("export-status").textContent = error.message;
  }
}
