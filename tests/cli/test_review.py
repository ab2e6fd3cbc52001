import json

import pytest

import seqcrowd
from tests.metrics.building import crowd, save_rows

TEXT = "Velt Labs moved to Tarnby"


@pytest.fixture
def votes(tmp_path):
    """Two unanimous documents and a disputed one."""
    corpus = crowd(
        dict.fromkeys("abc", "[Ivo Renn PER] left the firm"),
        {
            "a": "[Velt Labs ORG] moved to [Tarnby LOC]",
            "b": "[Velt Labs ORG] moved to [Tarnby LOC]",
            "c": "[Velt Labs ORG] moved to [Tarnby ORG]",
        },
        dict.fromkeys("abc", "She flew to [Norrowby LOC] today"),
    )
    seqcrowd.write(corpus, tmp_path / "votes.jsonl")
    return tmp_path / "votes.jsonl"


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("method", ["auto", "mv"])
def test_two_unanimous_documents_are_accepted_and_the_disputed_one_queued(run, votes, method):
    queue, accepted = votes.with_name("queue.jsonl"), votes.with_name("accepted.jsonl")
    outcome = run("review", votes, "--method", method, "-o", queue, "--accepted", accepted)
    assert [row["id"] for row in rows(accepted)] == ["d0", "d2"]
    (task,) = rows(queue)
    assert (task["id"], task["text"]) == ("d1", TEXT)
    assert task["spans"]
    assert "Tarnby" in task["reason"]
    assert "Accepted 2 documents" in outcome.err
    assert "Queued 1 document" in outcome.err


def as_label_studio(text):
    (task,) = json.loads(text)
    *others, prediction = task.pop("predictions")
    assert {"a", "b", "c"} <= {other["model_version"] for other in others}
    prediction["result"][-1]["value"]["labels"] = ["PER"]
    answer = {"completed_by": 9, "result": prediction["result"], "was_cancelled": False}
    return [{**task, "id": 501, "annotations": [answer]}]


def as_prodigy(text):
    task = json.loads(text)
    task["spans"][-1]["label"] = "PER"
    return {
        **task,
        "answer": "accept",
        "_annotator_id": "expert",
        "_input_hash": 1,
        "_task_hash": 2,
    }


def as_doccano(text):
    task = json.loads(text)
    task["label"][-1][2] = "PER"
    return {**task, "id": 501, "Comments": []}


@pytest.mark.parametrize(
    ("tool", "correct"),
    [("label-studio", as_label_studio), ("prodigy", as_prodigy), ("doccano", as_doccano)],
)
def test_what_the_expert_returns_goes_into_known(run, votes, tool, correct):
    export, accepted = votes.with_name("expert.json"), votes.with_name("accepted.jsonl")
    export.write_text(json.dumps(correct(run("review", votes, "--method", "mv", "--to", tool).out)))
    outcome = run("review", votes, "--method", "mv", "--known", export, "--accepted", accepted)
    assert not outcome.out
    assert rows(accepted)[1]["tags"] == ["B-ORG", "I-ORG", "O", "O", "B-PER"]


def test_documents_beyond_the_limit_are_accounted_for(run, votes):
    outcome = run("review", votes, "--method", "mv", "--limit", "0")
    assert not outcome.out
    assert "Neither accepted nor queued, for the limit: 1 document" in outcome.err


def test_outputs_may_replace_neither_input_nor_each_other(run, votes):
    before, out = votes.read_bytes(), votes.with_name("out.jsonl")
    assert "replace input" in run("review", votes, "-o", out, "--accepted", votes, code=1).err
    assert "one place" in run("review", votes, "-o", out, "--accepted", out, code=1).err
    assert votes.read_bytes() == before
    assert not out.exists()


def test_any_reading_of_a_dispute_is_an_answer_for_known(run, tmp_path):
    one = "[so [Ivo PER] met [Una PER] SAID] he said in [Tarnby LOC]"
    two = "so [[Ivo PER] met [Una PER] SAID] he said in Tarnby"
    votes, queue, answers = (tmp_path / f"{name}.jsonl" for name in ("votes", "queue", "answers"))
    seqcrowd.write(crowd({"a": one, "b": one, "c": two}), votes)
    command = "review", votes, "--method", "span-vote", "--by", "dispute"
    assert "Queued 2 disputes (in 1 document" in run(*command, "-o", queue).err
    quotation, place = rows(queue)
    assert list(place) == ["id", "text", "start", "end", "score", "readings"]
    assert place["readings"] == [
        {"spans": [[26, 32, "LOC"]], "annotators": ["a", "b"], "confidence": 0.666667},
        {"spans": [], "annotators": ["c"], "confidence": 0.333333},
    ]
    lines = [
        {"id": x["id"], "text": x["text"], "covers": [[x["start"], x["end"]]], "spans": spans}
        for x in (quotation, place)
        for spans in [x["readings"][1]["spans"]]
    ]
    save_rows(answers, lines)
    outcome = run(*command, "--known", answers, "--accepted", tmp_path / "accepted.jsonl")
    assert (outcome.out, "Warning" in outcome.err) == ("", False)
    (document,) = rows(tmp_path / "accepted.jsonl")
    assert [span["text"] for span in document["spans"]] == ["Ivo", "Ivo met Una", "Una"]


def test_a_task_for_a_tool_shows_the_readings_and_settles_only_its_dispute(run, votes):
    command = "review", votes, "--method", "span-vote", "--by", "dispute"
    (task,) = json.loads(run(*command, "--to", "label-studio").out)
    assert "⟦Tarnby⟧" in task["data"]["seqcrowd_doubts"]
    assert '"Tarnby" as ORG (33%, c)' in task["data"]["seqcrowd_reason"]
    assert json.loads(task["data"]["seqcrowd_covers"]) == [[19, 25]]


def test_what_an_expert_answered_is_not_queued(run, votes):
    for unit in ("document", "dispute"):
        assert not run("review", votes, "--method", "span-vote", "--by", unit, "--expert", "c").out
