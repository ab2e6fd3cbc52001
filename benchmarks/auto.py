"""The default method: its scores, what each of its parts is worth, and its calibration.

Run as ``python -m benchmarks.auto [ENCODER]``. Intervals are 95% bootstrap intervals over
documents; those of differences are paired.
"""

import sys
import warnings
from collections.abc import Iterator
from functools import cache
from typing import Any
from unittest import mock

import numpy as np

import seqcrowd
from benchmarks.common import answered, counts, crowd, gold, print_table
from seqcrowd.data.arrays import Floats
from seqcrowd.metrics.scores import Scores, bootstrap_f1
from seqcrowd.sequence import auto

COLUMNS = {
    "NER dev": ("ner", "dev", "strict"),
    "NER test": ("ner", "test", "strict"),
    "PICO dev, relaxed": ("pico", "dev", "relaxed"),
    "PICO dev, strict": ("pico", "dev", "strict"),
    "OEI dev": ("oei", "dev", "strict"),
}
DEV = {name: column for name, column in COLUMNS.items() if column[1] == "dev"}
ABLATIONS: dict[str, dict[str, Any]] = {
    "the tagger": {"_PASSES": 0},
    "retraining the tagger": {"_PASSES": 1},
    "heavier transitions": {"_TRANSITION_DISCOUNT": np.inf},
    "the token-wise models": {"_CV_WEIGHT": (0, 0), "_CM_WEIGHT": (0, 0)},
    "word emissions": {"_WORD_WEIGHT": (0, 0)},
    "the early stop (40 rounds)": {"_FIRST_ROUNDS": 37},
}
TUNING_SENTENCES, DRAWS = 100, 5


@cache
def consensus(name: str, method: str, encoder: str | None = None) -> seqcrowd.Consensus:
    """Aggregate a corpus."""
    settings = {"encoder": encoder} if encoder else {}
    return seqcrowd.aggregate(crowd(name), method, **settings)


def _counts(result: seqcrowd.Consensus, name: str, split: str, metric: str) -> Floats:
    return counts(result, answered(name, split), metric)


def _with_interval(value: float, samples: Floats, sign: str = "") -> str:
    low, high = 100 * np.percentile(samples, [2.5, 97.5])
    return f"{100 * value:{sign}.1f} ({low:{sign}.1f} to {high:{sign}.1f})"


def scores(encoder: str | None) -> Iterator[list[str]]:
    """Score the default beside the plainest method and the paper's best."""
    methods = [("mv", None), ("bsc-seq", None), ("auto", None), ("auto", encoder)]
    for method, reader in dict.fromkeys(methods):
        row = [f"`{method} --encoder {reader}`" if reader else f"`{method}`"]
        for name, split, metric in COLUMNS.values():
            if reader and name != "ner":
                row.append("")
                continue
            found = _counts(consensus(name, method, reader), name, split, metric)
            row.append(_with_interval(Scores.from_counts(found).f1, bootstrap_f1(found)))
        yield row


def ablations() -> Iterator[list[str]]:
    """Leave out one part at a time."""
    for part, constants in ABLATIONS.items():
        with mock.patch.multiple(auto, **constants):
            results = {name: seqcrowd.aggregate(crowd(name)) for name in ("ner", "pico", "oei")}
        row = [part]
        for column in DEV.values():
            without = _counts(results[column[0]], *column)
            whole = _counts(consensus(column[0], "auto", None), *column)
            change = Scores.from_counts(without).f1 - Scores.from_counts(whole).f1
            row.append(_with_interval(change, bootstrap_f1(without) - bootstrap_f1(whole), "+"))
        yield row


def _calibration(result: seqcrowd.Consensus, answers: seqcrowd.Corpus) -> tuple[float, float]:
    evaluation = seqcrowd.evaluate(result, answers)
    assert evaluation.calibration is not None and evaluation.cross_entropy is not None
    return evaluation.cross_entropy, evaluation.calibration.error


def calibration() -> Iterator[list[str]]:
    """Score confidence as it comes, then on the other sentences once some have tuned it."""
    for name, split in dict.fromkeys(column[:2] for column in COLUMNS.values()):
        for method in ("bsc-seq", "auto"):
            figures = _calibration(consensus(name, method, None), gold(name, split))
            yield [f"{name.upper()} {split}", f"`{method}`", *(f"{x:.3f}" for x in figures)]
    dev, draws = gold("ner", "dev"), []
    for seed in range(DRAWS):
        rows = np.random.default_rng(seed).permutation(len(dev))
        tuned = seqcrowd.aggregate(crowd("ner"), tune_on=dev.take(rows[:TUNING_SENTENCES]))
        draws.append(_calibration(tuned, dev.take(rows[TUNING_SENTENCES:])))
    figures = (f"{np.mean(x):.3f} (at worst {max(x):.3f})" for x in zip(*draws, strict=True))
    yield ["Rest of NER dev", f"`auto --tune-on` {TUNING_SENTENCES} sentences", *figures]


def main(encoder: str | None = None) -> None:
    """Print the three tables."""
    warnings.simplefilter("ignore", seqcrowd.SeqcrowdWarning)
    print_table(["F1", *COLUMNS], scores(encoder))
    print_table(["Without", *DEV], ablations())
    print_table(["Gold", "Method", "Token cross entropy", "Span calibration error"], calibration())


if __name__ == "__main__":
    main(*sys.argv[1:])
