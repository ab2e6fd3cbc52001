from dataclasses import replace

import pytest

import seqcrowd
from seqcrowd import Corpus, Documents, Vote
from tests.details.building import MIRA, TARNBY, VELT, WORKS, project, said, settled

BASED = (VELT, TARNBY, "based_in")
GOLD = said(
    MIRA,
    VELT,
    TARNBY,
    relations=[WORKS, BASED],
    attributes=[(VELT, "link", "Q1")],
    classes={"topics": ["jobs", "money"], "score": 0.5, "note": "fine"},
)


def scores(predicted, gold=GOLD, **declared):
    declared.setdefault("kinds", {"score": "numeric", "note": "text"})
    return seqcrowd.evaluate(project({"p": predicted}, **declared), project({"gold": gold}))


def test_details_match_exactly_with_their_spans():
    longer = (0, 3, "PER")
    found = scores(
        said(
            longer,
            VELT,
            TARNBY,
            relations=[(longer, VELT, "works_for"), BASED],
            attributes=[(VELT, "link", "Q1"), (TARNBY, "link", "Q2")],
            classes={"topics": ["jobs"], "score": 0.75, "note": "poor", "unasked": "x"},
        )
    )
    assert found.relations.strict == (0.5, 0.5, 0.5)
    assert found.relations.names["based_in"].strict.f1 == 1
    assert found.attributes.strict[:2] == (0.5, 1)
    assert found.classes.strict[:2] == (1, 0.5)
    assert set(found.classes.names) == {"topics", "score"}
    assert found.to_dict()["classes"]["names"]["score"]["mean_error"] == 0.25


def test_direction_counts_unless_declared_symmetric():
    reverse = said(relations=[(VELT, MIRA, "works_for")])
    assert scores(reverse).relations.strict.precision == 0
    assert scores(reverse, symmetric=("works_for",)).relations.strict.precision == 1


def test_only_what_gold_speaks_of_is_scored():
    assert scores(GOLD, said()).relations is None
    assert "relations" not in scores(GOLD, said()).to_dict()
    assert scores(said()).relations.strict.recall == 0
    assert scores(GOLD, said(gaps=[(6, 8)], relations=[WORKS])).relations.strict == (1, 1, 1)


def test_details_are_scored_across_tokenisations_and_missing_documents():
    consensus = settled(project({"a": said(relations=[WORKS]), "b": said()}), "mv")
    tokens = ["Dr", "Mi", "ra", "Okonde", "joined", "Velt", "Labs", "in", "Tarnby"]
    mira, velt = (1, 4, "PER"), (5, 7, "ORG")
    votes = [Vote(i, "gold", [mira, velt], relations=[(mira, velt, "works_for")]) for i in (0, 1)]
    gold = Corpus.from_votes(Documents.from_tokens([tokens] * 2, [9, 0]), votes)
    with pytest.warns(seqcrowd.SeqcrowdWarning, match="No prediction for 1"):
        found = seqcrowd.evaluate(consensus, gold).relations
    assert found.strict[:2] == (1, 0.5)
    assert found.calibration.error == 0.5


def test_nested_and_crossing_spans_of_one_label_each_count():
    outer, inner, crossing = (0, 6, "ORG"), (4, 6, "ORG"), (5, 8, "ORG")
    found = scores(said(outer, crossing), said(outer, inner, crossing))
    assert found.strict[:2] == (1, pytest.approx(2 / 3))
    assert (found.errors["exact_match"], found.errors["missed_span"]) == (2, 1)


def test_the_command_prints_them(run, tmp_path):
    gold = replace(project({"gold": GOLD}), schema=seqcrowd.Schema({"score": "numeric"}))
    seqcrowd.write(gold, tmp_path / "gold.jsonl")
    seqcrowd.write(settled(gold, "mv"), tmp_path / "out.jsonl")
    printed = run("evaluate", tmp_path / "out.jsonl", "--gold", tmp_path / "gold.jsonl").out
    for part in ("based_in", "link", "topics", "Mean error", "calibration error of relations"):
        assert part in printed
