"""How long the adjudication page takes from a key to the next dispute, with PICO loaded.

Run as ``python -m benchmarks.adjudication [CORPUS [KEYS]]``; it needs Playwright and Chromium. The
time runs from the key's event, through the write to disk, until the frame with the next dispute has
been painted. A skip starts no refit, so skips give the time at rest. Answers start one, and are
timed for as long as the model is refitting.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

import seqcrowd
from benchmarks.common import crowd, print_table

PAUSE = 400  # milliseconds between keys

_TIMER = """() => {
  window.timed = new Promise((resolve) => {
    let pressed;
    addEventListener("keydown", (event) => (pressed = event.timeStamp), { once: true });
    const observer = new MutationObserver(() => {
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - pressed)));
    });
    observer.observe(document.getElementById("readings"), { childList: true });
  });
}"""


def time_key(page: Page, key: str) -> float:
    """Press a key, and return the milliseconds until the next dispute is on the screen."""
    page.wait_for_timeout(PAUSE)
    page.evaluate(_TIMER)
    page.keyboard.press(key)
    return float(page.evaluate("() => window.timed"))


def main(name: str = "pico", n_keys: str = "200") -> None:
    """Print the table."""
    times: dict[str, list[float]] = {"At rest": [], "During a refit": []}
    with (
        tempfile.TemporaryDirectory() as folder,
        seqcrowd.adjudication_server(crowd(name), Path(folder, "decisions.db")) as address,
        sync_playwright() as playwright,
    ):
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(address)
        page.wait_for_selector("#readings button")
        for key in ["s"] * (int(n_keys) // 4) + ["1"] * int(n_keys):
            is_refitting = page.locator("#refitting.active").count()
            times["During a refit" if is_refitting else "At rest"].append(time_key(page, key))
    print_table(
        ["Milliseconds", "Keys", "Median", "95th percentile", "Slowest"],
        (
            [when, len(taken), *(f"{x:.0f}" for x in np.percentile(taken, [50, 95, 100]))]
            for when, taken in times.items()
        ),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
