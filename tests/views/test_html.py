import shutil

import pytest

from bisector.views.html import html_report
from tests.views import campaigns as c
from tests.views.browser import Browser

MARKUP = (
    """"'></title></pre></code></svg><script>window.ran = 1</script>"""
    "<img src=x.png onerror='window.ran = 1'><link rel=stylesheet href=x.css> {{ 7*7 }} &amp;"
)
TAGS = "[...document.querySelectorAll('*')].map(element => element.tagName)"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("chromium is not installed")
    browser = Browser(program, tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def show(browser, tmp_path):
    def show(page):
        (tmp_path / "report.html").write_text(page, encoding="utf-8")
        return browser.open(tmp_path / "report.html")

    return show


def test_markup_from_plans_and_logs_is_text_and_nothing_is_fetched(browser, show):
    assert {url.rpartition("/")[2] for url in show(MARKUP)} == {"x.png", "x.css"}
    assert browser.value("window.ran") == 1  # so the checks below are able to fail

    assert show(html_report(c.saying("p" * len(MARKUP)))) == []
    tags = browser.value(TAGS)
    assert show(html_report(c.saying(MARKUP))) == []
    assert browser.value("window.ran") is None
    assert browser.value(TAGS) == tags
    assert "SCRIPT" not in tags
    for place in ("title", "h1", ".lead", ".diff", "#hypotheses", ".chart", ".grid", "#audits"):
        assert MARKUP in browser.value(f"document.querySelector('{place}').textContent")
    for place in ("#what-failed pre", "#what-failed .note", "#where", "#logs pre"):
        assert MARKUP in browser.value(f"document.querySelector('{place}').textContent")


@pytest.mark.parametrize("name", ["crash", "wrong_answer", "slowdown"])
def test_a_laptops_first_screen_reaches_what_to_do(browser, show, name):
    show(html_report(c.CAMPAIGNS[name]()))
    size = {"width": 1280, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.call("Emulation.setDeviceMetricsOverride", **size)
    for place in (".lead", "#what-failed figure + figure", "#where", "#what-to-do"):
        box = browser.value(f"document.querySelector('{place}').getBoundingClientRect().toJSON()")
        assert 0 < box["top"] < box["bottom"] <= 800


def test_the_page_draws_rates_to_scale_and_suits_dark_print_and_phones(browser, show):
    assert show(html_report(c.cause_found())) == []
    along = browser.value(
        """[...document.querySelectorAll('td svg')].map(svg => {
            const dot = svg.querySelector('circle').getBoundingClientRect()
            const all = svg.getBoundingClientRect()
            return (dot.x + dot.width / 2 - all.x) / all.width})"""
    )
    assert [along[0], along[-1]] == pytest.approx([45 / 240 / 0.3, 0], abs=0.01)  # of 0% to 30%

    def background(media):
        dark = [{"name": "prefers-color-scheme", "value": "dark"}]
        browser.call("Emulation.setEmulatedMedia", media=media, features=dark)
        return browser.value("getComputedStyle(document.body).backgroundColor")

    assert background("print") == "rgb(255, 255, 255)" != background("screen")
    size = {"width": 360, "height": 640, "deviceScaleFactor": 1, "mobile": False}
    browser.call("Emulation.setDeviceMetricsOverride", **size)
    assert browser.value("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize("name", c.CAMPAIGNS)
def test_every_campaign_has_a_page_that_says_how_the_service_is(name):
    state = c.CAMPAIGNS[name]()
    assert ("may not be as found" in html_report(state)) == (not state.as_found)
