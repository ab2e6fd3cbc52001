"""Label Studio, Prodigy, doccano and Argilla, beyond their samples."""

import json
import shutil

import pytest

import seqcrowd
from seqcrowd import InputError, SeqcrowdWarning
from seqcrowd.corpora.reading import load, read_answers
from tests.corpora.helpers import TEXT, outcome, save, votes

MIRA = {"start": 0, "end": 4, "text": "Mira", "labels": ["PER"]}


def region(value=MIRA, control="label", target="text", kind="labels"):
    return {"type": kind, "from_name": control, "to_name": target, "value": value}


def task(*regions, data=None, **fields):
    annotation = {"completed_by": 1, "result": list(regions)}
    return {"id": 1, "data": data or {"text": TEXT}, "annotations": [annotation], **fields}


def test_label_studio_keeps_only_peoples_finished_spans():
    choice = region({"choices": ["good"]}, "mood", kind="choices")
    row = task(region(), choice, {"type": "relation"}, predictions=[17], drafts=[{}])
    counts = {"NOT_A_SPAN": 2, "PSEUDO": 1, "UNFINISHED": 1}
    assert outcome([row]) == ({(0, "1"): ["PER Mira"]}, counts)


def test_label_studio_before_release_one():
    completions = [
        {"completed_by": {"id": 1, "email": "ann@example.org"}, "result": [region()]},
        {"completed_by": 2, "skipped": True, "result": [region()]},
    ]
    corpus = seqcrowd.read([{"data": {"text": TEXT}, "completions": completions}])
    assert votes(corpus) == {(0, "ann@example.org"): ["PER Mira"]}
    assert list(corpus.iter_skips()) == [(0, "2")]


def test_label_studio_finds_the_text_and_keeps_the_other_data():
    corpus = seqcrowd.read([task(region(), data={"body": TEXT, "source": "the wire"})])
    assert (corpus.documents.texts[0], corpus.documents.meta) == (TEXT, [{"source": "the wire"}])


def test_label_studio_controls_on_two_texts_need_a_choice():
    velt = region({"start": 0, "end": 4, "labels": ["ORG"]}, "top", "title")
    rows = [task(region(), velt, data={"text": TEXT, "title": "Velt"})]
    with pytest.raises(InputError, match="--span-field: label, top"):
        seqcrowd.read(rows)
    assert outcome(rows, span_field="top")[0] == {(0, "1"): ["ORG Velt"]}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (task(region({"start": "/p[1]", "startOffset": 0}, kind="hypertextlabels")), "HTML"),
        (task(region({"start": "0", "startOffset": 0}, kind="paragraphlabels")), "paragraphs"),
        (task(region({**MIRA, "text": None}), data={"text": "https://example.org/a"}), "link"),
    ],
)
def test_label_studio_projects_without_offsets_are_refused(row, cause):
    with pytest.raises(InputError, match=cause):
        seqcrowd.read([row])


def test_an_untouched_task_in_a_flat_export_is_no_vote():
    rows = [
        {"id": 1, "text": "Untouched."},
        {"id": 2, "text": TEXT, "annotator": 5, "annotation_id": 9},
    ]
    assert outcome(rows)[0] == {(1, "5"): []}


def decision(name, answer="accept", *spans, **fields):
    return {"text": TEXT, "_annotator_id": name, "answer": answer, "spans": list(spans), **fields}


PER = {"start": 0, "end": 4, "label": "PER"}


def test_a_span_loses_to_two_who_accept_without_it():
    without_key = {"text": TEXT, "_annotator_id": "c", "answer": "accept"}
    corpus = seqcrowd.read([decision("a", "accept", PER), decision("b"), without_key])
    assert seqcrowd.aggregate(corpus, "mv")[0].spans == []


def test_a_span_stays_against_an_ignore_and_a_reject():
    corpus = seqcrowd.read(
        [decision("a", "accept", PER), decision("b", "ignore"), decision("c", "reject")]
    )
    (span,) = seqcrowd.aggregate(corpus, "mv")[0].spans
    assert (span.text, span.annotators) == ("Mira", ["a"])


@pytest.mark.parametrize("offsets", [{"start": 5, "end": 11}, {}])
def test_prodigys_last_token_is_inclusive(offsets):
    tokens = [{"start": 0, "end": 4}, {"start": 5, "end": 11}, {"start": 12, "end": 18}]
    span = {"token_start": 1, "token_end": 1, "label": "PER", **offsets}
    assert outcome([decision("a", "accept", span, tokens=tokens)])[0] == {(0, "a"): ["PER Okonde"]}


def test_prodigys_binary_answers_and_reviews_are_not_votes():
    rows = [
        decision("a", "accept", PER | {"answer": "reject"}),
        decision("b", "accept", PER, _is_binary=True),
        decision("boss", "accept", PER, _view_id="review"),
    ]
    assert outcome(rows) == ({(0, "a"): []}, {"DECLINED_SPAN": 1, "BINARY": 1, "PSEUDO": 1})
    with pytest.warns(SeqcrowdWarning, match="one suggestion"):
        assert list(votes(read_answers(rows)).values()) == [["PER Mira"]]


def test_prodigy_without_ids_goes_by_the_file_and_doubts_an_unnamed_session(tmp_path):
    assert seqcrowd.read(save(tmp_path / "ann.jsonl", [decision(None)])).annotators == ("ann",)
    with pytest.warns(SeqcrowdWarning, match="session without a name"):
        seqcrowd.read([decision("2025-03-04_10-30-00")])


@pytest.fixture
def with_admin(samples, tmp_path):
    folder = shutil.copytree(samples / "doccano/all_documents", tmp_path / "export")
    shutil.copy(folder / "anna.jsonl", folder / "admin.jsonl")
    return folder


def test_doccanos_admin_can_be_left_out_and_blank_rows_draw_a_warning(with_admin, run):
    assert "--exclude admin" in run("convert", with_admin).err
    result = run("convert", with_admin, "--exclude", "admin")
    assert "admin" not in result.out
    assert "Warning: 3 answers without spans" in result.err


def test_an_admin_who_marked_nothing_is_left_out(with_admin):
    rows = map(json.loads, (with_admin / "admin.jsonl").read_text("utf-8").splitlines())
    save(with_admin / "admin.jsonl", [row | {"label": []} for row in rows])
    assert load(with_admin).corpus.annotators == ("anna", "bram", "chen")


@pytest.mark.parametrize(("empty", "n_votes"), [("vote", 12), ("unseen", 9)])
def test_the_user_can_say_what_blank_rows_mean(empty, n_votes, samples):
    corpus = seqcrowd.read(samples / "doccano/all_documents", empty=empty, strict=True)
    assert corpus.n_votes == n_votes


def test_a_shared_doccano_project_warns(tmp_path):
    path = save(tmp_path / "all.jsonl", [{"text": TEXT, "label": [[0, 4, "PER"]]}])
    with pytest.warns(SeqcrowdWarning, match="pools everyone's spans"):
        seqcrowd.read(path)


def answers(question, *statuses):
    return {
        f"{question}.responses": [[PER]] * len(statuses),
        f"{question}.responses.users": list("abc"[: len(statuses)]),
        f"{question}.responses.status": list(statuses),
    }


def test_argilla_counts_only_what_was_submitted():
    row = {
        "body": TEXT,
        "ner.suggestion": [PER],
        **answers("ner", "submitted", "draft", "discarded"),
    }
    unanswered = {"body": "Nobody came.", "ner.responses": None}
    assert outcome([row, unanswered]) == ({(0, "a"): ["PER Mira"]}, {"PSEUDO": 1, "UNFINISHED": 1})


def test_two_argilla_questions_need_a_choice():
    rows = [
        {"text": TEXT, **answers("one", "submitted"), **answers("two", "submitted", "submitted")}
    ]
    with pytest.raises(InputError, match="--span-field: one, two"):
        seqcrowd.read(rows)
    assert seqcrowd.read(rows, span_field="two").n_votes == 2
