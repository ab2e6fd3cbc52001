import json
from pathlib import Path

import numpy as np
import pytest

from seqcrowd import InputError
from seqcrowd.analysis.disputes import Dispute, Reading
from seqcrowd.data.spans import Span
from seqcrowd.report.making import make_report
from seqcrowd.report.passages import direction, lay_out
from seqcrowd.simulation.crowds import simulate_crowd
from seqcrowd.simulation.texts import invent_news
from tests.metrics.building import answers, crowd


@pytest.fixture(scope="module")
def report():
    gold = invent_news(60)
    return make_report(simulate_crowd(gold, 5), "bsc-cm", gold=gold, disputes=7)


def test_frames_and_json_hold_the_same_figures(report):
    figures, frames = json.loads(json.dumps(report.to_dict(), allow_nan=False)), report.frames()
    assert figures.keys() - frames.keys() == {"version", "summary", "evaluation"}
    for name, frame in frames.items():
        assert len(frame) == len(figures[name])
        assert all(list(row) == list(frame.columns) for row in figures[name])
    assert frames["annotators"].f1.tolist() == [row["f1"] for row in figures["annotators"]]
    assert frames["annotators"].f1.is_monotonic_decreasing


def fields(figures, path=""):
    if isinstance(figures, list):
        return set().union(*(fields(row, path) for row in figures))
    if isinstance(figures, dict):
        return set().union(*(fields(value, f"{path}/{key}") for key, value in figures.items()))
    return {path}


def test_every_field_of_the_first_format_version_is_still_written():
    stored = json.loads((Path(__file__).parents[1] / "stored" / "report-v1.json").read_text())
    today = small_report().to_dict()
    assert today["version"] == stored["version"] == 1
    assert fields(stored) <= fields(today)


def small_report():
    lines = {"a": "[Ivo PER] left", "b": "[Ivo PER] left", "c": "[Ivo ORG] left"}
    return make_report(
        crowd(*[lines] * 5), "ibcc", gold=answers(lines["a"]), disputes=1, clusters=1
    )


def test_disputes_differ_and_come_least_certain_first(report):
    assert len(report.disputes) == 7 < report.summary.disputed_documents
    assert np.all(np.diff([dispute.confidence for dispute in report.disputes]) >= 0)
    for dispute in report.disputes:
        assert len({tuple(vote.spans) for vote in dispute.votes}) > 1
        assert dispute.gold is not None


@pytest.mark.parametrize("method", ["auto", "mv"])
@pytest.mark.parametrize(
    "documents",
    [
        [{"a": "[Ivo PER] left"}],
        [{"a": "it rained", "b": "it rained"}],
        [{"a": "", "b": ""}, {"a": "[Ivo PER]", "b": "Ivo"}],
    ],
    ids=["one annotator", "no spans", "an empty document"],
)
def test_degenerate_projects_get_a_report(documents, method, tmp_path):
    gold = answers(*(lines["a"] for lines in documents))
    report = make_report(crowd(*documents), method, gold=gold)
    report.save(tmp_path / "report.json")
    assert json.loads((tmp_path / "report.json").read_text())["next_steps"]
    assert ">nan" not in report.to_html().lower()
    assert "kind" in report.frames()["habits"]


def test_a_report_needs_votes():
    with pytest.raises(InputError, match="no vote"):
        make_report(crowd({"a": "it rained"}).keep_votes(np.array([False])))


def dispute_of(text, *votes):
    readings = [Reading(f"a{i}", [Span(*x) for x in v], []) for i, v in enumerate(votes)]
    return Dispute("d", text, 0.5, [], readings, None)


def marked_text(passage, row):
    ends = np.cumsum([cell.width for cell in row.cells])
    assert ends[-1] == len(passage.columns)
    return [
        " ".join(passage.columns[end - cell.width : end])
        for cell, end in zip(row.cells, ends, strict=True)
        if cell.mark
    ]


def test_spans_lie_under_their_words_and_nested_ones_on_a_row_of_their_own():
    text = "The Royal Tarnby Savings Bank of old fell"
    (passage,), _ = lay_out(dispute_of(text, [(4, 29, "ORG"), (10, 16, "LOC")], [(10, 36, "ORG")]))
    assert " ".join(passage.columns) == text
    assert [(row.names, marked_text(passage, row)) for row in passage.rows] == [
        (["Consensus"], []),
        (["a0"], ["Royal Tarnby Savings Bank"]),
        (["a0"], ["Tarnby"]),
        (["a1"], ["Tarnby Savings Bank of old"]),
    ]


def test_a_long_document_shows_a_few_disputed_passages():
    sentence = "Ivo " + "and so on " * 30
    spans = [(i * len(sentence), i * len(sentence) + 3, "PER") for i in range(50)]
    passages, omitted = lay_out(dispute_of(sentence * 50, spans, spans[:40]))
    assert (len(passages), omitted) == (4, 6)
    assert all([marked_text(x, row) for row in x.rows[1:]] == [["Ivo"], []] for x in passages)


def test_many_equal_votes_share_a_row():
    (passage,), _ = lay_out(dispute_of("Ivo left", [], *[[(0, 3, "PER")]] * 20))
    assert [len(row.names) for row in passage.rows[1:]] == [20, 1]


def test_most_letters_decide_the_direction():
    texts = ["Velt شركة كبيرة في القاهرة", "שלום said the Velt spokesman", "北京", "12"]
    assert list(map(direction, texts)) == ["rtl", "ltr", "ltr", "ltr"]
