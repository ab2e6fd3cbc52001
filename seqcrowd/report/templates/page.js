"use strict";

// The page is complete as it is served: scripts only order, hide, reveal and fold its parts.

const searchable = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const collator = new Intl.Collator(undefined, { numeric: true });

/** A section whose `.item`s can be searched and filtered, and are shown a page at a time. */
class Listing {
  constructor(section) {
    this.section = section;
    this.page = this.limit = Number(section.dataset.page);
    this.controls = [...section.querySelectorAll(".filters input, .filters select")];
    this.status = section.querySelector(".more [role=status]");
    this.more = section.querySelector(".more button");
    this.texts = new Map();
    for (const item of this.items) {
      const parts = [...item.querySelectorAll(".searched")].map((part) => part.textContent);
      this.texts.set(item, searchable(parts.join(" ")));
    }
    section.querySelector(".filters").addEventListener("input", () => this.show(this.page));
    this.more.addEventListener("click", () => this.showMore());
    this.show(this.page);
  }

  get items() {
    return [...this.section.querySelectorAll(".item")];
  }

  passes(item, { value, dataset }) {
    if (!value) return true;
    if (dataset.filter) return item.dataset[dataset.filter].split(" ").includes(value);
    if (dataset.least) return Number(item.dataset[dataset.least]) >= Number(value);
    return this.texts.get(item).includes(searchable(value.trim()));
  }

  show(limit) {
    this.limit = limit;
    let matches = 0;
    for (const item of this.items) {
      const matched = this.controls.every((control) => this.passes(item, control));
      item.hidden = !matched || ++matches > limit;
    }
    const { noun } = this.status.dataset;
    this.status.textContent = matches
      ? `Showing ${Math.min(matches, limit)} of ${matches} ${noun}.`
      : `No ${noun} match.`;
    this.more.hidden = matches <= limit;
  }

  showMore() {
    const hidden = this.items.filter((item) => item.hidden);
    this.show(2 * this.limit);
    // The button may vanish, so the keyboard moves on to the first of the new items.
    hidden.find((item) => !item.hidden)?.querySelector("button, summary").focus();
  }

  reveal(item) {
    for (const control of this.controls) control.value = "";
    this.show(Math.max(this.limit, this.items.indexOf(item) + 1));
  }
}

/** Order the annotators by a column. Those without a value come last either way. */
function sortBy(heading, listing) {
  const current = heading.getAttribute("aria-sort");
  const reversed = current === "ascending" ? "descending" : "ascending";
  const order = current ? reversed : heading.querySelector("button").dataset.order;
  for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);

  const sign = order === "ascending" ? 1 : -1;
  const rows = listing.items.map((item) => {
    const cell = item.rows[0].cells[heading.cellIndex];
    return { item, key: cell.dataset.key, text: cell.textContent };
  });
  rows.sort((a, b) =>
    a.key === undefined
      ? sign * collator.compare(a.text, b.text)
      : (a.key === "") - (b.key === "") || sign * (a.key - b.key),
  );
  heading.closest("table").append(...rows.map((row) => row.item));
  listing.show(listing.limit);
}

function setOpen(annotator, open) {
  annotator.querySelector("button").setAttribute("aria-expanded", open);
  annotator.querySelector(".opened").hidden = !open;
}

function goToAnnotator(hash, listing) {
  const annotator = /^#annotator-\d+$/.test(hash) && document.querySelector(hash);
  if (!annotator) return;
  listing.reveal(annotator);
  setOpen(annotator, true);
  annotator.scrollIntoView();
  annotator.querySelector("button").focus({ preventScroll: true });
}

const annotators = new Listing(document.querySelector("#annotators"));
if (document.querySelector("#disputes .item")) new Listing(document.querySelector("#disputes"));

document.addEventListener("click", (event) => {
  const control = event.target.closest(".ratings button, a.who");
  if (!control) return;
  if (control.matches("a")) goToAnnotator(control.hash, annotators);
  else if (control.dataset.order) sortBy(control.parentElement, annotators);
  else setOpen(control.closest(".item"), control.getAttribute("aria-expanded") === "false");
});
window.addEventListener("hashchange", () => goToAnnotator(location.hash, annotators));
goToAnnotator(location.hash, annotators);
