from dataclasses import replace

import numpy as np
import pytest

import seqcrowd
from benchmarks.auto_grid import CROWDS, cell
from seqcrowd.data.documents import Documents
from tests.building import assert_same, corpus_of, project_of, spans_of

CORPUS, GOLD = project_of(400, votes=2)


def scores(consensus):
    return seqcrowd.evaluate(consensus, GOLD)


def test_the_tagger_helps_and_is_announced():
    model, deaf = seqcrowd.Auto().fit(CORPUS), seqcrowd.Auto(use_text=False).fit(CORPUS)
    assert scores(model.predict(CORPUS)).strict.f1 > scores(deaf.predict(CORPUS)).strict.f1 + 0.03
    assert "tagger at weight" in model.describe()
    assert "no tagger" in deaf.describe()


def test_a_tagger_that_cannot_predict_the_consensus_is_not_used():
    rng = np.random.default_rng(0)
    noise = [[f"w{x}" for x in rng.integers(10**6, size=n)] for n in CORPUS.documents.lengths]
    documents = Documents.from_tokens(noise, CORPUS.documents.ids)
    assert "no tagger" in seqcrowd.Auto().fit(replace(CORPUS, documents=documents)).describe()


def test_a_fitted_model_labels_documents_without_votes():
    _, gold = project_of(60, seed=5)
    unvoted = gold.keep_votes(np.zeros(gold.n_votes, bool))
    assert seqcrowd.evaluate(seqcrowd.Auto().fit(CORPUS).predict(unvoted), gold).strict.f1 > 0.7


def test_a_document_gets_the_same_result_in_any_company():
    model, rows = seqcrowd.Auto().fit(CORPUS), [17, 3, 250]
    assert_same(model.predict(CORPUS.take(rows)), model.predict(CORPUS).take(rows), 1e-6)


@pytest.mark.parametrize("votes", [2, 3])
@pytest.mark.parametrize("crowd", CROWDS)
def test_a_tiny_project_is_no_worse_than_voting(crowd, votes):
    majority, default = cell(crowd, 20, votes, seeds=1)
    assert default > majority - 1


def test_a_disputed_span_has_rivals_and_less_confidence():
    votes = [(0, "x", [(2, 4, "PER")]), (0, "y", [(2, 4, "ORG")])]
    votes += [(1, who, [(2, 4, "PER")]) for who in "xy"]
    corpus = corpus_of(["we met Zorv Yxel ."] * 2, votes)
    consensus = seqcrowd.Auto(use_text=False).fit(CORPUS).predict(corpus)
    (disputed,), (agreed,) = (document.spans for document in consensus)
    assert {span.label for span in (disputed, *disputed.rivals)} >= {"PER", "ORG"}
    assert disputed.confidence + sum(rival.confidence for rival in disputed.rivals) <= 1
    assert disputed.confidence < 0.7 < agreed.confidence
    assert spans_of(consensus.confident(0.7)) == [[], [("Zorv Yxel", "PER")]]


def test_tuning_answers_lower_confidence_where_the_crowd_is_wrong_together():
    wrong = np.random.default_rng(0).random(len(GOLD.spans.values)) < 0.35
    gold = replace(GOLD, spans=GOLD.spans.where(~wrong))
    plain, tuned = (seqcrowd.aggregate(CORPUS, tune_on=x) for x in (None, gold.take(range(150))))
    rest = gold.take(range(150, 400))
    assert seqcrowd.evaluate(plain, rest).calibration.error > 0.2
    assert seqcrowd.evaluate(tuned, rest).calibration.error < 0.08


def test_tuning_answers_can_overrule_the_tagger():
    """The crowd is right, but a tenth of the time a name is not to be marked."""
    rng = np.random.default_rng(0)
    gold = replace(GOLD, spans=GOLD.spans.where(rng.random(len(GOLD.spans.values)) < 0.9))
    corpus = replace(gold, annotators=("only",))
    plain, tuned = (seqcrowd.Auto().fit(corpus, tune_on=x) for x in (None, gold))
    before, after = (seqcrowd.evaluate(m.predict(corpus), gold).strict.f1 for m in (plain, tuned))
    assert after > before
    assert "tuning answers" in tuned.describe()
