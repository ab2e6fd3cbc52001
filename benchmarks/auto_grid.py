"""The default against majority vote on small projects: subsamples, and simulated crowds.

Run as ``python -m benchmarks.auto_grid [SEEDS]``. Each cell is majority vote's F1 on dev gold, then
how far the default is above it, averaged over seeds. PICO is scored by relaxed F1.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

import seqcrowd
from benchmarks.common import answered, crowd, f1, print_table
from seqcrowd.simulation.crowds import Habits, draw_crowd, simulate_crowd
from seqcrowd.simulation.texts import invent_news

SIZES = (20, 100, 500, 2000)
VOTES = (2, 3, 5)

Project = tuple[seqcrowd.Corpus, seqcrowd.Corpus]


def subsample(name: str, size: int, votes: int, seed: int) -> Project:
    """Draw documents, those with dev gold first, and at most so many votes on each."""
    rng = np.random.default_rng(seed)
    corpus, gold = crowd(name), answered(name, "dev")
    rows = np.lexsort((rng.random(len(corpus)), gold.votes.lengths == 0))[:size]
    corpus = corpus.take(rows)
    owners = corpus.votes.owners
    rank = np.argsort(np.lexsort((rng.random(len(owners)), owners))) - corpus.votes.offsets[owners]
    return corpus.keep_votes(rank < votes), gold.take(rows)


def _with_copiers(crowd: dict[str, Habits]) -> dict[str, Habits]:
    """Two annotators copy the one who misses most."""
    *names, first, second = sorted(crowd, key=lambda name: -crowd[name].miss)
    return crowd | {name: replace(crowd[names[0]], copies=names[0]) for name in (first, second)}


def _with_loose_bounds(crowd: dict[str, Habits]) -> dict[str, Habits]:
    loose = {"early_start": 0.12, "late_start": 0.12, "early_end": 0.12, "late_end": 0.12}
    return {name: replace(habits, **loose) for name, habits in crowd.items()}


CROWDS: dict[str, Callable[[int], dict[str, Habits]]] = {
    "spammers": lambda seed: draw_crowd(8, spammers=0.375, random_state=seed),
    "copiers": lambda seed: _with_copiers(draw_crowd(6, random_state=seed)),
    "boundary errors": lambda seed: _with_loose_bounds(draw_crowd(8, random_state=seed)),
    "five in all": lambda seed: draw_crowd(5, random_state=seed),
}


def simulated(kind: str, size: int, votes: int, seed: int) -> Project:
    """Have a simulated crowd annotate invented sentences."""
    gold = invent_news(size, random_state=seed)
    habits = CROWDS[kind](seed)
    return simulate_crowd(gold, habits, votes_per_document=votes, random_state=seed), gold


def cell(source: str, size: int, votes: int, seeds: int) -> tuple[float, float]:
    """Return majority vote's mean F1, and the default's."""
    draw = simulated if source in CROWDS else subsample
    # Small projects vary more, and cost less.
    projects = [draw(source, size, votes, seed) for seed in range(seeds * max(1, 200 // size))]
    majority, default = (
        np.mean([f1(seqcrowd.aggregate(c, method).spans, gold, source) for c, gold in projects])
        for method in ("mv", "auto")
    )
    return float(majority), float(default)


def main(seeds: str = "2") -> None:
    """Print the grid."""
    warnings.simplefilter("ignore", seqcrowd.SeqcrowdWarning)
    margins = []

    def rows() -> Iterator[list[object]]:
        for source in ("ner", "pico", "oei", *CROWDS):
            for votes in VOTES:
                cells = [cell(source, size, votes, int(seeds)) for size in SIZES]
                margins.extend(default - majority for majority, default in cells)
                yield [source, votes, *(f"{mv:.1f} {auto - mv:+.1f}" for mv, auto in cells)]

    print_table(["Crowd", "Votes", f"{SIZES[0]} documents", *map(str, SIZES[1:])], rows())
    print(f"\nThe least margin over majority vote is {min(margins):+.1f}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
