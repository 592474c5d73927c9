"""The live page in a real browser, fed with made-up scenes."""

import contextlib
import subprocess
import sys

import psutil
import pytest
from helpers import ROOT
from stream.helpers import PATIENCE, browser, channel, choice, free_port, get, outlet, scene, wait_for

from playloop.stream.scene import halted

# A stand-in for the trainer, which a test can freeze or kill.
TRAINER = """
import time
from stream.helpers import outlet, wait_for
with outlet("server", host="127.0.0.1", port=0) as server:
    print(wait_for(lambda: server.facts.get("url")), flush=True)
    time.sleep(600)
"""
TEXT_SIZES = """[...document.querySelectorAll('#sheet span')].filter(span => span.textContent)
    .map(span => span.getBoundingClientRect().height)"""


def boss(**changes):
    heads = [
        choice([0.1, 0.7, 0.2], 1, name="move", labels=["up", "left", "none"], earned=-1.5),
        choice([0.6, 0.4], name="attack", labels=["up", "none"], earned=0.25),
    ]
    channels = [channel("move", earned=-1.5, terms={"damage": -2.0, "hit": 0.5}), channel("attack")]
    return scene("Boss", heads=heads, keys={"w": False, "a": True, "up": True}, channels=channels) | changes


@pytest.fixture(scope="module")
def context():
    with browser() as first:
        yield first.context.browser.new_context(viewport={"width": 1280, "height": 720})


@pytest.fixture
def page(context):
    errors = []
    with contextlib.closing(context.new_page()) as opened:
        opened.set_default_timeout(1000 * PATIENCE)
        opened.on("pageerror", errors.append)
        yield opened
    assert not errors


@contextlib.contextmanager
def serving(first, port=0):
    with outlet("server", first, host="127.0.0.1", port=port) as opened:
        opened.url = wait_for(lambda: opened.facts.get("url"))
        yield opened


@pytest.fixture(scope="module")
def shared_server():
    with serving(boss()) as opened:
        yield opened


@pytest.fixture
def server(shared_server, page):
    """The page is open on the boss fight."""
    shared_server.scenes.put(boss())
    page.goto(shared_server.url)
    page.wait_for_selector("#figures span:text-is('21.5')")
    return shared_server


@pytest.fixture
def trainer():

    paths = f"import sys; sys.path += {[str(ROOT / 'tests'), str(ROOT / 'tests' / 'plugins')]}"
    with subprocess.Popen(
        [sys.executable, "-c", paths + TRAINER], stdout=subprocess.PIPE, text=True
    ) as process:
        process.url = process.stdout.readline().strip()
        yield process
        process.kill()


def with_score(value):
    figures = boss()["figures"]
    figures[2] |= {"value": value}
    return boss(figures=figures)


def wait_for_state(page, state):
    page.wait_for_selector(f".badge:text-is('{state}')")


def test_a_screen_reader_gets_each_panel_in_sentences(server, page):
    heard = page.locator("body").aria_snapshot()
    for line in (
        'heading "Actions" [level=2]',
        "move: chose left (70%) over none (20%) and up (10%). Earned -1.50 in this episode",
        "Keys held: A, UP",
        "move: earned -1.50, damage -2, hit +0.50, value 0.25",
        "Figure 2: 21.5",
        'slider "Score curve"',
        "Training",
    ):
        assert line in heard
    assert "KEYS HELD" not in heard  # The drawing's own labels are not read out as well.


def test_the_keyboard_pauses_the_view_reads_the_curve_and_shows_text(server, page):
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.wait_for_selector("#connection:has-text('paused')")
    server.scenes.put(with_score("99") | {"state": "Waiting"})
    wait_for_state(page, "Waiting")  # The state stays true, and the numbers stand still.
    assert "21.5" in page.locator("#figures").text_content()
    page.keyboard.press("Enter")
    page.wait_for_selector("#figures span:text-is('99')")

    for key in ("Tab", "Tab", "ArrowLeft"):
        page.keyboard.press(key)
    point = "1 at 200 steps, mean of 4 episodes"
    assert (
        page.locator(".readout p").inner_text()
        == page.locator(":focus").get_attribute("aria-valuetext")
        == point
    )
    assert page.locator(".readout p").is_visible()

    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Space")
    assert page.locator("#figures .words").bounding_box()["width"] > 300
    assert not page.locator("#game canvas").is_visible()


def test_the_pointer_reads_the_nearest_point_of_the_curve(server, page):
    chart = page.locator(".readout").bounding_box()
    page.mouse.move(chart["x"] + 0.45 * chart["width"], chart["y"] + 10)
    page.wait_for_selector(".readout p:has-text('1 at 200 steps')")


def test_a_selected_score_stays_until_it_is_copied(server, page):
    score = page.locator("#figures span:text-is('21.5')").bounding_box()
    page.mouse.dblclick(score["x"] + score["width"] / 2, score["y"] + score["height"] / 2)
    page.wait_for_selector("#connection:has-text('selected')")
    server.scenes.put(with_score("99") | {"state": "Waiting"})
    wait_for_state(page, "Waiting")
    assert page.evaluate("String(getSelection())").strip() == "21.5"
    page.mouse.click(300, 300)
    page.wait_for_selector("#figures span:text-is('99')")


@pytest.mark.parametrize(
    ("width", "height"),
    [
        pytest.param(360, 740, id="phone"),
        pytest.param(844, 390, id="sideways phone"),
        pytest.param(640, 360, id="zoomed to 200%"),
        pytest.param(320, 180, id="zoomed to 400%"),
        pytest.param(1300, 400, id="low window"),
    ],
)
def test_text_stays_readable_in_a_small_window(server, page, width, height):
    page.set_viewport_size({"width": width, "height": height})
    page.reload()
    page.wait_for_selector("#figures span")
    assert min(page.evaluate(TEXT_SIZES)) >= (10 if width > 1200 else 11)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_turning_a_phone_lays_the_page_out_anew(server, page):
    for width, height in ((390, 840), (840, 390)):
        page.set_viewport_size({"width": width, "height": height})
        page.wait_for_selector(f"#sheet[style*='width: {width}px']")


def test_the_overlay_opens_with_a_slash_too(server, page):
    page.goto(f"{server.url}/overlay/?hide=game")
    page.wait_for_selector("#figures span")
    assert page.locator("#game").count() == 0 and not page.locator("#toolbar").is_visible()
    assert page.locator("#frame").bounding_box() == {"x": 0, "y": 0, "width": 1280, "height": 720}


def test_the_end_reaches_a_hidden_tab_and_a_slow_connection(context, page):
    with contextlib.closing(context.new_page()) as slow:
        with serving(boss()) as server:
            for tab in (page, slow):
                tab.goto(server.url)
                wait_for_state(tab, "Training")
            page.evaluate("requestAnimationFrame = () => {}")  # As in a hidden tab.
            held_up, old_picture = [], get(f"{server.url}/next")
            slow.route("**/next?*", lambda route: held_up.append(route))
            server.scenes.put(with_score("99"))
            wait_for(lambda: slow.evaluate("true") and held_up)
            server.scenes.put(halted(boss(), "Ended"))
        for tab in (page, slow):
            wait_for_state(tab, "Ended")
            assert tab.title() == "Ended: Boss - Playloop"
        # A picture from before the end arrives only now.
        slow.evaluate("document.querySelector('#figures .shapes').replaceChildren()")
        held_up[-1].fulfill(body=old_picture)
        slow.wait_for_selector("#figures span")
        assert slow.locator(".badge").text_content() == "Ended"


def test_the_overlay_says_that_the_trainer_has_crashed(page, trainer):
    page.goto(f"{trainer.url}/overlay")
    wait_for_state(page, "Training")
    trainer.kill()
    wait_for_state(page, "Crashed")


@pytest.mark.slow
def test_a_frozen_trainer_is_not_said_to_be_training(page, trainer):
    page.goto(trainer.url)
    wait_for_state(page, "Training")
    psutil.Process(trainer.pid).suspend()
    wait_for_state(page, "Not responding")
    psutil.Process(trainer.pid).resume()
    wait_for_state(page, "Training")


def test_the_page_says_that_its_server_has_gone_and_reconnects_to_the_next(page):
    port = free_port()
    with serving(scene("first"), port) as first:
        page.goto(first.url)
        wait_for_state(page, "Training")
        assert page.evaluate("document.fonts.load('12px Playloop').then(fonts => fonts.length)") == 1
        first._process.kill()
        wait_for_state(page, "Disconnected")
    with serving(scene("<b>second</b>"), port):
        page.wait_for_selector("#header span:text-is('<b>second</b>')")
        wait_for_state(page, "Training")
        assert page.title() == "<b>second</b> - Playloop" and not page.locator("#connection").text_content()
