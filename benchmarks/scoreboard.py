"""Every kind of project: the default beside simple methods, skweak's HMM and published figures.

Run as ``python -m benchmarks.scoreboard``. All figures are exact-span F1 on dev gold, which no
method sees. "Left out" is the default with weights that were fitted without that corpus.
"""

import warnings
from typing import Any

import numpy as np

import seqcrowd
from benchmarks import contenders, span_weights
from benchmarks.common import answered, counts, crowd, gold, print_table
from benchmarks.projects import CORPORA, KINDS
from seqcrowd.metrics.scores import Scores

METHODS: dict[str, dict[str, Any]] = {
    "`mv`": {"method": "mv"},
    "`span-vote`": {"method": "span-vote"},
    "Union": {"method": "span-vote", "min_share": 0},
    "`bsc-seq`": {"method": "bsc-seq"},
}
# The best that we know of, each on other sentences than ours. docs/auto.md names the sources.
PUBLISHED = {
    "ner": 82.3,
    "pico": 57.8,
    "conll03-systems": 93.8,
    "wikigold-rules": 59.7,
    "restaurant-rules": 48.7,
}
TOO_LARGE_FOR_SKWEAK = ("pico",)  # Its time follows tokens times annotators: 100 times NER's.


def skweak_f1(name: str) -> float:
    """Return the F1 of skweak's HMM with its defaults, or NaN where it gives no result."""
    if name in TOO_LARGE_FOR_SKWEAK:
        return np.nan
    run, spans_of = contenders.skweak(crowd(name))
    try:
        spans = spans_of(run())
    except RuntimeError as error:
        print(f"skweak fails on {name}: {error}.")
        return np.nan
    return 100 * Scores.from_counts(counts(spans, answered(name, "dev"), "strict")).f1


def score(name: str, **settings: Any) -> span_weights.Score:
    """Aggregate a corpus, and score the result."""
    consensus = seqcrowd.aggregate(crowd(name), **settings)
    return span_weights.Score.of(consensus, gold(name, "dev"))


def _row(name: str, f1: Any, errors: Any) -> list[str]:
    points = ["" if np.isnan(x) else f"{x:.1f}" for x in f1]
    return [name, *points, *(f"{x:.3f}" for x in errors)]


def main() -> None:
    """Print a row for each corpus, then the means of each kind and of all."""
    warnings.simplefilter("ignore")
    left_out = span_weights.leave_one_out(*span_weights.examples())
    f1, errors = {}, {}
    for name in CORPORA:
        others = [score(name, **settings).f1 for settings in METHODS.values()]
        default, published = score(name), PUBLISHED.get(name, np.nan)
        f1[name] = [*others, skweak_f1(name), published, default.f1, left_out[name].f1]
        errors[name] = [default.calibration_error, left_out[name].calibration_error]

    header = [*METHODS, "skweak", "Published", "`auto`", "Left out"]
    header += ["Calibration error", "Left out"]
    print_table(["Corpus", *header], (_row(name, f1[name], errors[name]) for name in CORPORA))
    print_table(
        ["Mean", *header],
        (
            _row(kind, *(np.mean([table[x] for x in names], axis=0) for table in (f1, errors)))
            for kind, names in (KINDS | {"All": CORPORA}).items()
        ),
    )


if __name__ == "__main__":
    main()
