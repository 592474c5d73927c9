"""A tiny X11 game that keeps 50 frames a second in any of the ways that real games do.

Usage: paced_game.py WAY FOLDER INDEX. Row 0 has a red pixel for each frame since r was pressed, and row 1 for
each frame with a held. It writes its process id, the date and its age when it opened to FOLDER/INDEX.opened, and
the longest that a frame has seemed to take to FOLDER/INDEX.longest.
"""

import ctypes
import os
import platform
import queue
import select
import signal
import sys
import threading
import time
from pathlib import Path

from Xlib import XK, X
from Xlib.display import Display

PERIOD, WIDTH = 0.02, 500
libc = ctypes.CDLL(None)


def timespecs(*seconds):
    return (ctypes.c_long * (2 * len(seconds)))(*(part for each in seconds for part in (0, int(each * 1e9))))


def spin():
    until = time.monotonic() + PERIOD
    while time.monotonic() < until:
        pass


def alarm():
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, PERIOD, PERIOD)
    return signal.pause


def timer_thread():
    """The main thread blocks with no timeout, as in Allegro."""
    ticks = queue.SimpleQueue()

    def tick():
        while True:
            time.sleep(PERIOD)
            ticks.put(None)

    threading.Thread(target=tick, daemon=True).start()
    return ticks.get


def timer_file():
    file = libc.timerfd_create(time.CLOCK_MONOTONIC, 0)
    libc.timerfd_settime(file, 0, timespecs(PERIOD, PERIOD), None)
    return lambda: os.read(file, 8)


def condition():
    waited, mutex = (ctypes.create_string_buffer(64) for _ in range(2))
    libc.pthread_mutex_lock(mutex)

    def wait():
        moment = (ctypes.c_long * 2)(*divmod(time.time_ns() + int(PERIOD * 1e9), 10**9))
        libc.pthread_cond_timedwait(waited, mutex, moment)

    return wait


def system_call():
    """It goes past the C library, as Go does, so no preloaded clock can see it."""
    nanosleep = {"x86_64": 35, "aarch64": 101}[platform.machine()]
    return lambda: libc.syscall(nanosleep, timespecs(PERIOD), None)


WAYS = {
    "sleep": lambda: lambda: time.sleep(PERIOD),
    "usleep": lambda: lambda: libc.usleep(int(PERIOD * 1e6)),
    "select": lambda: lambda: select.select([], [], [], PERIOD),
    "poll": lambda: lambda: select.poll().poll(1000 * PERIOD),
    "epoll": lambda: lambda: select.epoll().poll(PERIOD - 1e-6),
    "semaphore": lambda: lambda: threading.Event().wait(PERIOD),
    "spin": lambda: spin,
    "alarm": alarm,
    "timer_thread": timer_thread,
    "timer_file": timer_file,
    "condition": condition,
    "system_call": system_call,
}


def main(way, folder, index):
    began = time.monotonic()
    display = Display()
    Path(folder, f"{index}.opened").write_text(f"{os.getpid()} {time.time()} {time.monotonic() - began}")
    screen, keys = display.screen(), X.KeyPressMask | X.KeyReleaseMask
    window = screen.root.create_window(8, 4, WIDTH, 20, 0, screen.root_depth, event_mask=keys)
    window.set_wm_name("Paced")
    canvas, pen = (
        window.create_pixmap(WIDTH, 20, screen.root_depth),
        window.create_gc(graphics_exposures=False),
    )
    window.map()
    wait, counts, held, longest, last = WAYS[way](), [0, 0], False, 0.0, time.monotonic()
    while True:
        wait()
        before, last = last, time.monotonic()
        if last - before > longest:
            longest = last - before
            Path(folder, f"{index}.longest").write_text(str(longest))
        while display.pending_events():
            event = display.next_event()
            key = event.type in (X.KeyPress, X.KeyRelease) and display.keycode_to_keysym(event.detail, 0)
            counts = [0, 0] if key == XK.XK_r and event.type == X.KeyPress else counts
            held = event.type == X.KeyPress if key == XK.XK_a else held
        counts = [(counts[0] + 1) % WIDTH, counts[1] + held]
        pen.change(foreground=0x404040)
        canvas.fill_rectangle(pen, 0, 0, WIDTH, 20)
        pen.change(foreground=0xFF0000)
        for row, count in enumerate(counts):
            canvas.fill_rectangle(pen, 0, row, count, 1)
        pen.change(foreground=0x010101 * (counts[0] % 256))  # The count again, as a shade of grey.
        canvas.fill_rectangle(pen, 0, 10, WIDTH, 10)
        window.copy_area(pen, canvas, 0, 0, WIDTH, 20, 0, 0)
        display.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
