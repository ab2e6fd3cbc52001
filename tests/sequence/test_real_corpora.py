"""Floors on real crowds. They use dev gold alone, so that no change is steered by test gold."""

import pytest

import seqcrowd
from benchmarks.common import crowd, gold

pytestmark = [
    pytest.mark.usefixtures("real_data"),
    pytest.mark.filterwarnings("ignore::seqcrowd.SeqcrowdWarning"),
]


def scores(name, method):
    return seqcrowd.evaluate(seqcrowd.aggregate(crowd(name), method), gold(name, "dev"))


@pytest.mark.parametrize(
    ("method", "floor"), [("bsc-seq", 0.775), ("bsc-cm", 0.735), ("ds", 0.74), ("ibcc", 0.74)]
)
def test_the_papers_methods_on_ner(method, floor):
    assert scores("ner", method).strict.f1 >= floor


def test_bsc_seq_on_pico():
    assert scores("pico", "bsc-seq").relaxed.f1 >= 0.68


def test_auto_on_ner():
    found = scores("ner", "auto")
    assert found.strict.f1 >= 0.80
    assert found.cross_entropy <= 0.30
    assert found.calibration.error <= 0.10


def test_auto_on_pico():
    found = scores("pico", "auto")
    assert found.relaxed.f1 >= 0.73
    assert found.strict.f1 >= 0.56


def test_auto_on_oei():
    assert scores("oei", "auto").strict.f1 >= 0.535


def test_a_hundred_sentences_calibrate_the_others():
    answers = gold("ner", "dev")
    sample = range(0, len(answers), 28)
    consensus = seqcrowd.aggregate(crowd("ner"), tune_on=answers.take(sample))
    others = answers.take(sorted(set(range(len(answers))) - set(sample)))
    assert seqcrowd.evaluate(consensus, others).calibration.error <= 0.05
