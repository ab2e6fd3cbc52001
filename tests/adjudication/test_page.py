"""The page in headless Chromium. Every test also fails on a script error or an outside request."""

import json
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

import seqcrowd
from seqcrowd.data.documents import Documents
from tests.adjudication.test_server import TARNBY, UNA, spans, stored, with_details
from tests.metrics.building import crowd

pytestmark = pytest.mark.slow

MARKUP = "</script><script>window.ran=1</script><img/src=x>\"'&amp;"


@pytest.fixture
def visit(browser):
    context, trouble = browser.new_context(), []
    context.on("weberror", lambda error: trouble.append(error.error))
    context.on("console", lambda x: "Failed to load" in x.text or trouble.append(x.text))
    context.on("request", lambda x: "http://127.0.0.1:" in x.url or trouble.append(x.url))

    def visit(address, width=1280):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(address)
        press(page)
        return page

    yield visit
    context.close()
    assert not trouble


def press(page, *keys):
    """Press keys, each once the page has its answer to the last."""
    for key in keys:
        page.keyboard.press(key)
        press(page)
    page.wait_for_selector("body[aria-busy=false]")


def click(page, name):
    page.get_by_role("button", name=name).click()
    press(page)


def phrase(page):
    return " ".join(page.locator("#text mark").all_inner_texts())


def download(page, start):
    with page.expect_download() as coming:
        start()
    rows = map(json.loads, coming.value.path().read_text().splitlines())
    return {row["id"]: [(x["text"], x["label"]) for x in row["spans"]] for row in rows}


def select(page, words):
    """Drag the mouse over some words of the text, which lie in its cells."""
    first, last = page.evaluate(
        """(words) => {
            const walker = document.createTreeWalker(document.getElementById("text"), 4);
            const nodes = [];
            while (walker.nextNode()) nodes.push(walker.currentNode);
            return [words[0], words.at(-1)].map((word) => {
                const node = nodes.find(({ data }) => data.includes(word));
                const range = new Range();
                range.setStart(node, node.data.indexOf(word));
                range.setEnd(node, node.data.indexOf(word) + word.length);
                return range.getBoundingClientRect().toJSON();
            });
        }""",
        words,
    )
    begin, end = (
        ("right", "left") if page.locator(".passage[dir=rtl]").count() else ("left", "right")
    )
    inward = 1 if begin == "left" else -1
    page.mouse.move(first[begin] + inward, first["top"] + 8)
    page.mouse.down()
    page.mouse.move(last[end] - inward, last["top"] + 8, steps=3)
    page.mouse.up()


def test_by_keyboard_alone(serve, visit, decisions):
    velt = {
        "a": "[Velt ORG] Labs",
        "b": "Velt Labs",
        "c": "Velt Labs",
        "d": "Velt Labs",
        "e": "Velt Labs",
    }
    page = visit(serve(crowd(TARNBY, UNA, velt)).address)
    assert phrase(page) == "Tarnby"
    assert page.locator("#readings .voters").all_inner_texts() == ["a, b", "c", "no votes"]
    press(page, "v")
    assert page.locator("#readings .voters").all_inner_texts()[:2] == ["2 votes", "1 vote"]

    press(page, "2")
    assert page.locator("#status").inner_text() == '✓ Saved: "Tarnby" as ORG'
    press(page, "u")
    assert (phrase(page), stored(decisions)) == ("Tarnby", [])
    press(page, "e", "ArrowRight", "Shift+ArrowLeft", "Shift+ArrowRight", "ArrowUp", "Enter")
    press(page, "n")
    page.keyboard.type("ask us 1 day")
    press(page, "Enter", "s", "0")
    assert page.locator("#finished-text").inner_text() == "You settled 2 disputes. You skipped 1."

    press(page, "h")
    page.keyboard.type("ask us")
    page.locator("#decisions button:first-child:nth-last-child(2)", has_text="ask us").wait_for()
    press(page, "ArrowDown", "Enter")
    assert (phrase(page), page.locator("#note").input_value()) == ("Una", "ask us 1 day")
    press(page, "ArrowDown", "Space", "x")
    assert download(page, lambda: press(page, "Enter")) == {
        "d0": [("Ivo", "PER"), ("Tarnby Harbour", "LOC")],
        "d1": [("Una", "PER")],
        "d2": [],
    }


def test_by_mouse_with_an_answer_applied_to_the_ticked_places_only(serve, visit, decisions):
    documents = [{name: f"{day} {x}" for name, x in TARNBY.items()} for day in ("Mo", "Tu", "We")]
    page = visit(serve(crowd(*documents, UNA)).address)
    assert page.locator("#places .excerpt").all_inner_texts() == [
        f"{day} Ivo flew to Tarnby Harbour" for day in ("Tu", "We")
    ]
    page.get_by_role("checkbox", name="We Ivo").check()
    page.locator("tr.reading .bar", has_text="ORG").click()
    press(page)
    assert spans(seqcrowd.read(decisions)) == {x: [("Tarnby", "ORG")] for x in ("d0", "d2")}

    click(page, "Undo")
    assert not stored(decisions)
    click(page, "Tick all")
    select(page, ["Tarnby", "Harbour"])
    page.locator("#labels").get_by_role("button", name="ORG").click()
    click(page, "Save")
    assert page.locator("#document-id").inner_text() == "d1"
    page.get_by_role("button", name="Nothing here").dblclick(delay=80)
    press(page)
    harbour = [("Tarnby Harbour", "ORG")]
    assert spans(seqcrowd.read(decisions)) == {"d0": harbour, "d2": harbour, "d1": []}


def test_a_second_tab_is_told_and_overwrites_nothing(serve, visit, decisions):
    address = serve(crowd(TARNBY, UNA)).address
    first, second = visit(address), visit(address)
    press(first, "1")
    press(second, "2")
    assert "not saved" in second.get_by_role("alert").inner_text()
    assert phrase(second) == "Una"
    assert spans(seqcrowd.read(decisions)) == {"d0": [("Tarnby", "LOC")]}


def test_nested_spans_in_a_narrow_window(serve, visit, decisions):
    filler = "and so on " * 60
    one = f"He said [that [Una PER] left {filler} for [Tarnby LOC] SAID] today"
    two = f"He said that [Una left {filler} for [Tarnby LOC] SAID] today"
    page = visit(serve(crowd({"a": one, "b": one, "c": two})).address, width=340)
    assert phrase(page) == "Una"
    press(page, "0")
    assert page.locator(".passage").count() == 2
    assert page.locator("tr.context .bar").all_inner_texts() == ["LOC"]
    assert phrase(page) == "that"  # Of a long span, only where the readings differ.
    assert page.locator("#text").inner_text().split().count("so") == 60
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    press(page, "2")
    assert [label for _, label in spans(seqcrowd.read(decisions))["d0"]] == ["SAID", "LOC"]


@pytest.mark.parametrize(
    ("words", "space", "onward"),
    [
        ("زار أحمد حسن القاهرة أمس", " ", "ArrowLeft"),
        ("我 去 北 京 市", "", "ArrowRight"),
        ("👩‍👩‍👧🎉 𝒜na 🇩🇰 Velt 👋🏽", " ", "ArrowRight"),
    ],
)
def test_bounds_are_exact_in_any_script(serve, visit, decisions, words, space, onward):
    tokens = a, b, c, d, e = words.split()
    corpus = crowd({"x": f"{a} [{b} PER] {c} {d} {e}", "y": words})
    text = space.join(tokens)
    documents = Documents.from_tokens(
        [tokens], ["d0"], None, [text], [list(map(text.index, tokens))]
    )
    page = visit(serve(replace(corpus, documents=documents)).address, width=400)
    word, bar = (page.locator(x).first.bounding_box() for x in ("#text mark", ".reading .bar"))
    assert phrase(page) == b
    assert bar["x"] <= word["x"] + word["width"] / 2 <= bar["x"] + bar["width"]
    select(page, [c, d])
    press(page, onward, "Enter")
    ((start, end, _),) = stored(decisions)[0].answer.spans
    assert text[start:end] == space.join([c, d, e])


def test_a_relation_an_attribute_and_a_class(serve, visit, decisions):
    page = visit(serve(with_details()).address)
    for _ in range(3):
        title = page.locator("#title").inner_text()
        if "related" in title:
            assert page.locator("#readings .quoted").first.inner_text() == "Ivo → works_for → Velt"
            press(page, "0")
        elif "size" in title:
            press(page, "e")
            page.keyboard.type("huge")
            press(page, "Enter")
        else:
            press(page, "2")
    answers = {x.dispute.kind: x.answer.values for x in stored(decisions)}
    assert answers == {"relation": [], "attribute": ["huge"], "class": ["trade"]}


def test_markup_in_anything_of_a_users_shows_as_text(serve, visit):
    votes = {"a": f"[{MARKUP} {MARKUP}] left", MARKUP: f"{MARKUP} left"}
    page = visit(serve(crowd(votes, votes, ids=[MARKUP, "d1"])).address)
    assert phrase(page) == page.locator("#document-id").inner_text() == MARKUP
    assert page.locator("#readings .voters").all_inner_texts() == ["a", MARKUP]
    press(page, "n")
    page.keyboard.insert_text(MARKUP)
    press(page, "Enter", "1", "h")
    assert page.locator("#decisions i").inner_text() == MARKUP
    counts = page.evaluate("[window.ran, document.scripts.length, document.images.length]")
    assert counts == [None, 1, 0]


def test_a_killed_server_loses_nothing_and_the_next_resumes(visit, tmp_path, decisions):
    seqcrowd.write(crowd(TARNBY, UNA), tmp_path / "votes.jsonl")
    command = [sys.executable, "-m", "seqcrowd", "adjudicate", tmp_path / "votes.jsonl"]
    command += ["--decisions", decisions, "--method", "span-vote"]

    def start():
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    with start() as server:
        try:
            page = visit(server.stdout.readline())
            press(page, "2")
        finally:
            server.kill()
        press(page, "1")
        assert "server has stopped" in page.get_by_role("alert").inner_text()
        # Its worker holds the same pipes, so they close only once that has gone too.
        server.communicate(timeout=60)

    with start() as server:
        try:
            page = visit(server.stdout.readline())
            assert (phrase(page), page.locator("#settled").inner_text()) == ("Una", "1")
            press(page, "0", "x")
            result = download(page, lambda: click(page, "Download"))
        finally:
            server.send_signal(signal.SIGINT)
        _, messages = server.communicate(timeout=60)
    assert result == {"d0": [("Ivo", "PER"), ("Tarnby", "ORG")], "d1": []}
    assert (server.returncode, messages.splitlines()[-1][:7]) == (0, "Stopped")
    assert "Traceback" not in messages
