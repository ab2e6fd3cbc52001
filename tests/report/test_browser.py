"""The page in headless Chromium. Every test also fails on a console error or a request."""

import shutil
from dataclasses import replace

import pytest

from seqcrowd.report.making import make_report
from seqcrowd.simulation.crowds import RANDOM_SPAMMER, draw_crowd, simulate_crowd
from seqcrowd.simulation.texts import invent_news
from tests.metrics.building import answers, crowd

MARKUP = "</script><script>window.ran=1</script><img/src=x>\"'&amp;"


@pytest.fixture(scope="module")
def browser(unavailable):
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        unavailable("Playwright is not installed")
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    executable = next(found, None) or unavailable("there is no Chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser, tmp_path):
    page, path, trouble = browser.new_page(), tmp_path / "report.html", []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("request", lambda x: x.url.startswith(path.as_uri()) or trouble.append(x.url))

    def visit(report, width=1280, **settings):
        report.save(path, **settings)
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(path.as_uri())
        settle(page)
        return page

    yield visit
    page.close()
    assert not trouble


def settle(page):
    """Wait until grids that came into view have been folded."""
    for _ in range(3):
        page.evaluate("new Promise(requestAnimationFrame)")


@pytest.fixture(scope="module")
def report():
    gold = invent_news(200)
    people = {**draw_crowd(29), "spammer": replace(RANDOM_SPAMMER, activity=3)}
    votes = simulate_crowd(gold, people, votes_per_document=4)
    return make_report(votes, "bsc-seq", gold=gold, disputes=30)


def names(page):
    return page.locator("#annotators .item:visible [aria-expanded]").all_inner_texts()


def test_it_opens_on_the_next_steps_and_sorts_by_keyboard(visit, report):
    page = visit(report)
    assert page.locator("h2").first.inner_text() == "What to do next"
    assert names(page) == [row["annotator"] for row in report.annotators[:25]]
    votes = {row["annotator"]: row["votes"] for row in report.annotators}
    heading = page.get_by_role("columnheader", name="Votes")
    heading.get_by_role("button").focus()
    for order in ("descending", "ascending"):
        page.keyboard.press("Enter")
        expected = sorted(votes.values(), reverse=order == "descending")
        assert [votes[name] for name in names(page)] == expected[:25]
        assert heading.get_attribute("aria-sort") == order
    page.get_by_role("button", name="Annotator").click()
    assert names(page)[8:11] == ["sim-9", "sim-10", "sim-11"]


def test_annotators_are_searched_filtered_and_paged(visit, report):
    page = visit(report)
    section = page.locator("#annotators")
    section.get_by_role("button", name="Show more").click()
    assert len(names(page)) == 30
    section.get_by_role("searchbox").fill("SIM-2")
    assert len(names(page)) == 11
    section.locator("[data-filter=habits]").select_option("looks_random")
    assert section.get_by_role("status").inner_text() == "No annotators match."
    section.get_by_role("searchbox").fill("")
    assert names(page) == ["spammer"]
    section.locator("[data-filter=habits]").select_option("")
    section.get_by_role("spinbutton").fill("30")
    assert names(page) == [row["annotator"] for row in report.annotators if row["votes"] >= 30]


def test_a_name_in_the_steps_leads_to_its_evidence(visit, report):
    page = visit(report)
    page.locator("#next").get_by_role("link", name="spammer").press("Enter")
    assert page.locator(":focus").inner_text() == "spammer"
    assert page.locator(".opened:visible h4").all_inner_texts() == ["Looks random"]
    page.keyboard.press("Space")
    assert not page.locator(".opened:visible").count()


def test_disputes_are_searched_and_filtered(visit, report):
    page = visit(report)
    section, shown = page.locator("#disputes"), page.locator("article:visible h3 bdi")
    section.locator("[data-filter=voters]").select_option(label="spammer")
    voted = [x for x in report.disputes if any(vote.annotator == "spammer" for vote in x.votes)]
    assert shown.all_inner_texts() == [str(x.id) for x in voted[:10]]
    section.get_by_role("searchbox").fill(voted[-1].text)
    assert shown.all_inner_texts() == [str(voted[-1].id)]
    assert page.locator("#gold circle").count() == len(report.evaluation.calibration.bins)


def test_a_narrow_screen_folds_the_text_and_loses_none(visit, report):
    page = visit(report, width=360)
    page.locator("#annotators [aria-expanded]").first.click()
    settle(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    first = page.locator("article").first
    assert first.locator(".grid").count() > 1
    assert " ".join(first.locator("[scope=col]").all_inner_texts()) == report.disputes[0].text


def test_markup_in_anything_of_a_users_shows_as_text(visit):
    marked, other = f"[{MARKUP} {MARKUP}] left", f"[{MARKUP} PER] left"
    ids = [f"{MARKUP}{i}" for i in range(12)]
    corpus = crowd(*[{"a": marked, "b": marked, "c": marked, MARKUP: other}] * 12, ids=ids)
    report = make_report(corpus, "bsc-seq", gold=answers(*[marked] * 12, ids=ids))
    page = visit(report, title=MARKUP)
    assert page.evaluate("[window.ran, document.scripts.length, document.images.length]") == [
        None,
        1,
        0,
    ]
    assert page.title() == names(page)[-1] == MARKUP
    dispute = page.locator("article").first
    assert dispute.locator("[scope=col]").first.inner_text() == MARKUP
    assert dispute.locator(".bar bdi").first.inner_text() == MARKUP
    assert f"Labels {MARKUP} as PER" in page.locator(".habit").all_inner_texts()


@pytest.mark.parametrize(
    ("words", "rightwards"),
    [("زار أحمد القاهرة", False), ("דוד לוי נסע", False), ("去 北 京", True)],
)
def test_spans_line_up_under_text_of_either_direction(visit, words, rightwards):
    a, b, c = words.split()
    page = visit(make_report(crowd({"x": f"{a} [{b} PER] {c}", "y": words}), "mv"))
    columns = page.locator("article [scope=col]")
    assert columns.all_inner_texts() == [a, b, c]
    first, middle, last = (column.bounding_box() for column in columns.all())
    assert (first["x"] < last["x"]) == rightwards
    bar = page.locator("article .vote .bar").bounding_box()
    assert middle["x"] <= bar["x"] < bar["x"] + bar["width"] <= middle["x"] + middle["width"]
