"""X11: hear input through the RECORD extension, which misses no tap however brief, and takes none from the game."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from Xlib import X, error
from Xlib.display import Display
from Xlib.ext import record

from playloop.plugins.errors import UserError
from playloop.plugins.screen.description.keys import MOUSE_BUTTONS
from playloop.plugins.screen.desktop.interface import Desktop
from playloop.plugins.screen.desktop.x11 import WHEEL_DOWN, WHEEL_UP, X11Desktop
from playloop.plugins.screen.person.listening import Listener

_EVENT_BYTES = 32  # Each event starts with its kind, and then its key or button.
_WAIT_SECONDS = 10.0
_LOST = (error.DisplayError, error.ConnectionClosedError, error.XError, OSError)
_KEYS_AND_BUTTONS = {
    **dict.fromkeys(("core_requests", "core_replies", "delivered_events", "errors"), (0, 0)),
    **dict.fromkeys(("ext_requests", "ext_replies"), (0, 0, 0, 0)),
    "device_events": (X.KeyPress, X.ButtonRelease),
    "client_started": False,
    "client_died": False,
}


@contextmanager
def recording(desktop: Desktop, listener: Listener) -> Iterator[None]:
    assert isinstance(desktop, X11Desktop)
    names = {desktop.keycode(name)[0]: name for name in listener.keys if name not in MOUSE_BUTTONS}
    buttons, has_begun = dict(enumerate(MOUSE_BUTTONS, 1)), threading.Event()
    # One connection does nothing but receive events, so it takes another to tell it to stop.
    receiver = Display(desktop.name)
    if not receiver.has_extension("RECORD"):
        receiver.close()
        raise UserError(
            f"The display {desktop.name!r} lacks the RECORD extension, so your keys cannot be heard."
        )
    context = receiver.record_create_context(0, [record.AllClients], [_KEYS_AND_BUTTONS])

    def hear(reply: Any) -> None:
        has_begun.set()
        events = reply.data if reply.category == record.FromServer else b""
        for kind, detail in zip(events[::_EVENT_BYTES], events[1::_EVENT_BYTES], strict=True):
            known = names if kind in (X.KeyPress, X.KeyRelease) else buttons
            if detail in known:
                listener.key(known[detail], kind in (X.KeyPress, X.ButtonPress))
            elif kind == X.ButtonPress and detail in (WHEEL_UP, WHEEL_DOWN):
                listener.scroll(1 if detail == WHEEL_UP else -1)

    def receive() -> None:
        with suppress(*_LOST):
            receiver.record_enable_context(context, hear)
            receiver.close()

    thread = threading.Thread(target=receive, name="playloop-listener", daemon=True)
    thread.start()
    try:
        has_begun.wait(_WAIT_SECONDS)
        yield
    finally:
        with suppress(*_LOST):
            stopper = Display(desktop.name)
            stopper.record_disable_context(context)
            stopper.sync()
            stopper.close()
        thread.join(_WAIT_SECONDS)
