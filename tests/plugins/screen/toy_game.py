"""A tiny X11 game for the window tests. It appends every event that it receives to FOLDER/INDEX.log.

Usage: toy_game.py FOLDER INDEX SEED [black]. Keys: r restarts, a scores a point, x dies, u hides or shows
the points, p pauses, f hangs, c crashes, q quits, z widens the window and b turns it black.
While the file FOLDER/INDEX.stuck exists, r is ignored.
Like SDL, it takes a key's instant release and press for auto-repeat.
"""

import os
import select
import sys
import time
from pathlib import Path

from Xlib import XK, X
from Xlib.display import Display

TITLE, WIDTH, HEIGHT = "Toy (game)+", 160, 120
NAMES = {value: name[3:] for name, value in vars(XK).items() if name.startswith("XK_")}


def describe(display, event):
    if event.type in (X.KeyPress, X.KeyRelease):
        capital = bool(event.state & X.ShiftMask) != bool(event.state & X.LockMask)
        if NAMES.get(display.keycode_to_keysym(event.detail, 0), "").startswith("KP_"):
            capital = bool(event.state & X.Mod2Mask)
        keysym = display.keycode_to_keysym(event.detail, capital) or display.keycode_to_keysym(
            event.detail, 0
        )
        return f"{'down' if event.type == X.KeyPress else 'up'} {NAMES.get(keysym)}"
    if event.type in (X.ButtonPress, X.ButtonRelease):
        verb = "down" if event.type == X.ButtonPress else "up"
        return f"{verb} button{event.detail} row={event.event_y} column={event.event_x}"
    return None


def main(folder, index, seed, look="lit"):
    def log(line):
        with Path(folder, f"{index}.log").open("a") as file:
            print(line, file=file)

    display = Display()
    screen = display.screen()
    events = X.KeyPressMask | X.KeyReleaseMask | X.ButtonPressMask | X.ButtonReleaseMask
    window = screen.root.create_window(8, 4, WIDTH, HEIGHT, 0, screen.root_depth, event_mask=events)
    window.set_wm_name(TITLE)
    canvas, pen = (
        window.create_pixmap(WIDTH, HEIGHT, screen.root_depth),
        window.create_gc(graphics_exposures=False),
    )
    log(f"launched pid={os.getpid()} seed={seed}")
    window.map()

    def paint(color, top, left, bottom, right):
        pen.change(foreground=0 if look == "black" else color)
        canvas.fill_rectangle(pen, left, top, right - left, bottom - top)

    points, alive, shown, paused, frames = 0, False, True, False, 0
    while True:
        released = {}
        while display.pending_events():
            event = display.next_event()
            if event.type == X.KeyRelease:
                released[event.detail] = event.time
            if event.type == X.KeyPress and event.time - released.get(event.detail, -2) < 2:
                continue
            line = describe(display, event)
            if line:
                log(line)
            if line == "down r" and not Path(folder, f"{index}.stuck").exists():
                points, alive, shown = 0, True, True
            points += line == "down a"
            alive &= line != "down x"
            shown ^= line == "down u"
            paused ^= line == "down p"
            if line == "down b":
                look = "black"
            if line == "down z":
                window.configure(width=2 * WIDTH)
            if line == "down f":
                time.sleep(600)
            if line == "down q":
                sys.exit()
            if line == "down c":
                sys.exit("the toy crashed")
        frames += not paused
        paint(0x404040, 0, 0, HEIGHT, WIDTH)
        paint(0x0000FF if shown else 0x404040, 10, 10, 11, 110)
        paint(0xFF0000, 10, 10, 11, 10 + points * shown)
        paint(0x00FF00 if alive else 0x404040, 20, 10, 24, 14)
        paint(0x010101 * (frames % 256), 60, 0, HEIGHT, WIDTH)  # A clock, as a shade of grey.
        window.copy_area(pen, canvas, 0, 0, WIDTH, HEIGHT, 0, 0)
        display.flush()
        select.select([display], [], [], 0.04)


if __name__ == "__main__":
    main(*sys.argv[1:])
