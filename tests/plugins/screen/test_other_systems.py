"""The Windows and macOS back ends, against fakes of their libraries. This proves our calls, not the systems."""

import ctypes
import importlib
import string
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock, call

import numpy as np
import pytest

from playloop.plugins import UserError
from playloop.plugins.screen import Action, Box
from playloop.plugins.screen.description.keys import NAMED_KEYS, UNSHIFTED
from playloop.plugins.screen.desktop.camera import grab
from playloop.plugins.screen.desktop.controls import Controls
from playloop.plugins.screen.desktop.interface import Closed, Disturbed, WindowInfo
from playloop.plugins.screen.desktop.placement import Placement

GAME, OTHER = 7, 8
CLIENT = Box(top=131, left=208, bottom=671, right=1168)


@pytest.fixture
def load(monkeypatch):
    def loaded(name, **libraries):
        for library, fake in libraries.items():
            monkeypatch.setitem(sys.modules, library, fake)
        module = importlib.import_module(f"playloop.plugins.screen.desktop.{name}")
        del sys.modules[module.__name__]
        delattr(sys.modules[module.__package__], name)
        return module

    return loaded


def controls_of(desktop):
    return Controls(desktop, GAME, lambda: desktop.locate(GAME))


@pytest.fixture
def windows(load, monkeypatch):
    gui, keys, api = MagicMock(), MagicMock(), MagicMock()
    monkeypatch.setattr(ctypes, "windll", MagicMock(), raising=False)
    gui.EnumWindows.side_effect = lambda visit, extra: [visit(handle, extra) for handle in (GAME, OTHER)]
    gui.GetWindowText.side_effect = {GAME: "Game+", OTHER: ""}.get
    gui.GetClientRect.return_value, gui.ClientToScreen.return_value = (0, 0, 960, 540), (208, 131)
    gui.GetWindowRect.return_value = (200, 100, 1176, 679)
    gui.IsIconic.return_value, gui.GetForegroundWindow.return_value = False, GAME
    keys.position.return_value = (300, 200)
    errors = SimpleNamespace(error=LookupError)
    module = load(
        "windows", win32gui=gui, pydirectinput=keys, win32api=api, win32con=MagicMock(), pywintypes=errors
    )
    return SimpleNamespace(desktop=module.WindowsDesktop(), gui=gui, keys=keys, api=api)


def test_windows_measures_and_places_the_client_area(windows):
    assert windows.desktop.windows() == [WindowInfo(GAME, "Game+", CLIENT)]
    ctypes.windll.shcore.SetProcessDpiAwareness.assert_called_once_with(2)
    windows.desktop.place(GAME, Box(31, 8, 631, 808))
    windows.gui.MoveWindow.assert_called_once_with(GAME, 0, 0, 816, 639, True)
    windows.gui.IsIconic.return_value = True
    assert windows.desktop.locate(GAME) is None
    windows.gui.GetClientRect.side_effect = LookupError
    with pytest.raises(Closed):
        windows.desktop.locate(GAME)


def test_windows_gives_a_stretched_game_its_own_pixels(windows, monkeypatch):
    """At 150%, the 960x540 game covers 1440x810 pixels of the screen."""
    user32, awareness = ctypes.windll.user32, ["ours"]
    user32.GetWindowDpiAwarenessContext.return_value = "the game's"
    user32.SetThreadDpiAwarenessContext.side_effect = lambda new: awareness.append(new) or awareness.pop(0)
    windows.gui.GetClientRect.side_effect = lambda _: (
        (0, 0, 1440, 810) if "ours" in awareness else (0, 0, 960, 540)
    )
    screen = np.zeros((1080, 1920, 4), np.uint8)
    screen[131 + 795 : 131 + 810, 208 + 1425 : 208 + 1440] = 255  # The game's last ten rows and columns.

    def shoot(area):
        pixels = screen[area["top"] :, area["left"] :][: area["height"], : area["width"]]
        return SimpleNamespace(raw=pixels.tobytes(), **area)

    monkeypatch.setattr("mss.MSS", lambda: SimpleNamespace(grab=shoot))
    assert windows.desktop.locate(GAME) == CLIENT and awareness == ["ours"]
    frame = grab(windows.desktop.grabber(), CLIENT)
    assert frame.shape == (540, 960, 3) and frame[530:, 950:].all() and frame.sum() == 10 * 10 * 3 * 255
    controls_of(windows.desktop).apply(Action(point=(10, 20)))
    windows.api.SetCursorPos.assert_called_once_with((208 + 30, 131 + 15))


def test_windows_sends_scan_codes_to_the_game_alone(windows):
    controls = controls_of(windows.desktop)
    controls.apply(Action(("page_up", "mouse_right"), point=(10, 20)))
    controls.apply(Action(move=(5, -7)))
    controls.press_character("!")
    windows.gui.GetForegroundWindow.return_value = OTHER
    with pytest.raises(Disturbed):
        controls.apply(Action(("w",)))

    windows.api.SetCursorPos.assert_called_once_with((228, 141))
    assert [each for each in windows.keys.method_calls if each != call.position()] == [
        call.keyDown("pageup"),
        call.mouseDown(button="right"),
        call.mouseUp(button="right"),
        call.keyUp("pageup"),
        call.moveRel(-7, 5, relative=True, disable_mouse_acceleration=True),
        call.keyDown("shift"),
        call.keyDown("1"),
        call.keyUp("1"),
        call.keyUp("shift"),
    ]


def test_windows_explains_a_refused_key(windows):
    windows.keys.keyDown.return_value = False
    with pytest.raises(UserError, match="administrator"):
        windows.desktop.key("w", True)


@pytest.fixture
def mac(load):
    quartz = MagicMock(kCGEventFlagMaskShift=1 << 17)
    bounds = {"X": 208.0, "Y": 103.0, "Width": 960.0, "Height": 568.0}  # With a title bar of 28.
    game = {"kCGWindowNumber": GAME, "kCGWindowName": "Game+", "kCGWindowLayer": 0, "kCGWindowBounds": bounds}
    game |= {"kCGWindowIsOnscreen": True, "kCGWindowOwnerPID": 1}
    stack = [game | {"kCGWindowNumber": 1, "kCGWindowName": "Menubar", "kCGWindowLayer": 24}, game]
    quartz.CGWindowListCopyWindowInfo.side_effect = lambda _, number: [
        window for window in stack if number in (quartz.kCGNullWindowID, window["kCGWindowNumber"])
    ]
    quartz.CGEventGetLocation.return_value = SimpleNamespace(x=300.0, y=200.0)
    quartz.CGGetActiveDisplayList.return_value = (0, [1], 1)
    quartz.CGDisplayBounds.return_value = SimpleNamespace(x=0, y=0), SimpleNamespace(width=1440, height=900)
    appkit = MagicMock()
    appkit.NSWindow.frameRectForContentRect_styleMask_.return_value.size.height = 28.0
    module = load("macos", Quartz=quartz, AppKit=appkit)
    return SimpleNamespace(open=module.MacDesktop, quartz=quartz, stack=stack)


def test_macos_finds_windows_and_knows_which_is_in_front(mac):
    desktop = mac.open()
    assert desktop.windows() == [WindowInfo(GAME, "Game+", CLIENT)]
    assert desktop.has_focus(GAME)
    mac.stack.insert(1, mac.stack[1] | {"kCGWindowNumber": OTHER})
    assert not desktop.has_focus(GAME)
    mac.stack.pop()
    with pytest.raises(Closed):
        desktop.locate(GAME)


@pytest.mark.parametrize("bar", [0, 28, 32])
def test_macos_leaves_out_a_title_bar_of_any_height(mac, bar):
    mac.stack[1]["kCGWindowBounds"] |= {"Y": 131.0 - bar, "Height": 540.0 + bar}
    placement = Placement(mac.open(), GAME, "Game+", (540, 960))
    placement.put_right(rest=lambda _: None)
    assert placement.locate() == CLIENT


def test_macos_keeps_all_of_a_full_screen_window(mac):
    mac.stack[1]["kCGWindowBounds"] = {"X": 0.0, "Y": 0.0, "Width": 1440.0, "Height": 900.0}
    assert mac.open().locate(GAME) == Box(0, 0, 900, 1440)


def test_macos_posts_key_codes_with_their_modifiers(mac):
    controls = controls_of(mac.open())
    controls.press_character("?")
    controls.apply(Action(("w", "space", "backtick"), point=(10, 20)))
    sent = [each.args[1:] for each in mac.quartz.CGEventCreateKeyboardEvent.call_args_list]
    assert sent == [(56, True), (44, True), (44, False), (56, False), (13, True), (49, True), (50, True)]
    assert [each.args[1] for each in mac.quartz.CGEventSetFlags.call_args_list] == [1 << 17] * 3 + [0] * 5
    mac.quartz.CGEventCreateMouseEvent.assert_called_once_with(
        None, mac.quartz.kCGEventMouseMoved, (228, 141), 0
    )


def test_macos_has_a_different_code_for_every_key(mac):
    desktop, names = mac.open(), [*NAMED_KEYS, *(set(string.printable[:95]) - set(UNSHIFTED))]
    for name in names:
        desktop.key(name, False)
    assert len({each.args[1] for each in mac.quartz.CGEventCreateKeyboardEvent.call_args_list}) == len(names)


@pytest.mark.parametrize(
    ("check", "permission"), [("ScreenCapture", "Screen Recording"), ("PostEvent", "Accessibility")]
)
def test_macos_names_a_missing_permission(mac, check, permission):
    getattr(mac.quartz, f"CGPreflight{check}Access").return_value = False
    with pytest.raises(UserError, match=permission):
        mac.open()
