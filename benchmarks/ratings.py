"""How well ratings made without gold match each annotator's F1 on gold.

Run as ``python -m benchmarks.ratings [METHOD]``.
"""

import sys

import numpy as np
from scipy.stats import spearmanr

import seqcrowd
from benchmarks.common import crowd, gold, print_table
from seqcrowd.analysis.comparison import against_answers
from seqcrowd.analysis.ratings import rate
from seqcrowd.data.alignment import project
from seqcrowd.report.making import make_report

LEAST_VOTES = 50


def measure(name: str, splits: tuple[str, ...], method: str) -> list[object]:
    """Compare estimate and truth for the annotators with enough votes, some of them on gold."""
    corpus = crowd(name)
    answers = seqcrowd.Corpus.concatenate([gold(name, split) for split in splits])
    on_gold = rate(against_answers(corpus, project(answers, corpus.documents)))
    true = {x.annotator: x.f1 for x in on_gold if x.label is None and x.documents}
    rows = make_report(corpus, method, disputes=0).annotators
    busy = [row for row in rows if row["votes"] >= LEAST_VOTES and row["annotator"] in true]
    estimate, truth = np.array([(row["f1"], true[row["annotator"]]) for row in busy]).T
    error = 100 * (estimate - truth)
    correlation = spearmanr(estimate, truth).statistic
    figures = f"{correlation:.3f}", f"{error.mean():+.1f}", f"{np.abs(error).mean():.1f}"
    return [name, " and ".join(splits), len(busy), *figures]


def main(method: str = "auto") -> None:
    """Print the table."""
    print_table(
        ["Corpus", "Gold", "Annotators", "Spearman", "Mean error", "Mean absolute error"],
        (measure(*case, method) for case in (("ner", ("dev", "test")), ("oei", ("dev",)))),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
