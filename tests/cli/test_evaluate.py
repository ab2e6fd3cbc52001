import json

import pytest
from seqeval.metrics import f1_score

import seqcrowd
from tests.metrics.building import answers, crowd, save_rows

GOLD = [["B-PER", "I-PER", "O", "B-LOC"], ["I-ORG", "O", "B-LOC", "O"]]
STRAYING = [["I-PER", "I-PER", "O", "B-LOC"], ["B-ORG", "I-LOC", "O", "O"]]


def tagged(path, sequences):
    rows = ({"id": i, "tokens": [*"abc", str(i)], "tags": x} for i, x in enumerate(sequences))
    return save_rows(path, rows)


@pytest.fixture
def files(tmp_path):
    return (
        tagged(tmp_path / "tags.jsonl", STRAYING),
        "--gold",
        tagged(tmp_path / "gold.jsonl", GOLD),
    )


def test_tags_are_scored_as_they_are(run, files):
    outcome = run("evaluate", *files, "--json")
    figures = json.loads(outcome.out)
    assert figures["strict"]["f1"] == pytest.approx(f1_score(GOLD, STRAYING))
    assert figures["errors"]["invalid"] == 2
    assert "repaired" not in outcome.err


def test_the_papers_scorer_ignores_spans_that_no_b_opens(run, files):
    usual = json.loads(run("evaluate", *files, "--json").out)
    figures = json.loads(run("evaluate", *files, "--scorer", "paper", "--json").out)
    assert figures["strict"] == pytest.approx({"precision": 1 / 2, "recall": 1 / 3, "f1": 2 / 5})
    assert figures["relaxed"] == usual["relaxed"]


def test_the_table_has_scores_and_error_kinds(run, files):
    lines = [line.split() for line in run("evaluate", *files).out.splitlines()]
    assert ["All", *["75.0"] * 6, "4"] in lines
    assert ["missed", "span", "1"] in lines


@pytest.mark.parametrize("probabilities", [False, True])
def test_a_stored_consensus_scores_as_it_does_in_memory(run, tmp_path, probabilities):
    votes = crowd({"a": "[Ivo PER] left", "b": "[Ivo PER] left", "c": "Ivo left"})
    consensus, path = seqcrowd.aggregate(votes, "mv"), tmp_path / "out.jsonl"
    seqcrowd.write(consensus, path, probabilities=probabilities)
    gold = save_rows(
        tmp_path / "g.jsonl", [{"id": "d0", "text": "Ivo left", "spans": [[0, 3, "PER"]]}]
    )
    figures = json.loads(run("evaluate", path, "--gold", gold, "--json").out)
    expected = seqcrowd.evaluate(consensus, answers("[Ivo PER] left"))
    assert figures["calibration"]["error"] == pytest.approx(1 / 3, abs=1e-3)
    assert figures["cross_entropy"] == (
        pytest.approx(expected.cross_entropy, abs=1e-3) if probabilities else None
    )
    assert ("--probabilities" in run("evaluate", path, "--gold", gold).out) != probabilities


def test_missing_predictions_are_reported(run, tmp_path):
    some, gold = tagged(tmp_path / "some.jsonl", GOLD[:1]), tagged(tmp_path / "gold.jsonl", GOLD)
    counted = run("evaluate", some, "--gold", gold, "--json")
    skipped = run("evaluate", some, "--gold", gold, "--json", "--skip-missing")
    assert [json.loads(x.out)["strict"]["recall"] for x in (counted, skipped)] == [0.5, 1]
    assert all("No prediction for 1 of 2" in x.err for x in (counted, skipped))


def test_unaggregated_votes_are_refused(run, samples):
    votes = samples / "label_studio" / "export.json"
    assert "Error" in run("evaluate", votes, "--gold", votes, code=1).err


def test_an_unknown_scorer_is_refused(run, files):
    assert "seqeval, paper" in run("evaluate", *files, "--scorer", "best", code=1).err
