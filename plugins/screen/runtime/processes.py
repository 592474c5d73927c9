"""Start games and invisible displays so that none outlives the run."""

import os
import re
import shutil
import site
import stat
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from playloop.plugins.errors import UserError
from playloop.plugins.process.guarded import Guarded
from playloop.plugins.screen.description.game import Program

_DISPLAY_SECONDS = 60.0
_DEFAULT_SCREEN = (1080, 1920)
_MARGIN = 64  # Room for a window's border.
# Debian installs games where the PATH of root, and of many services, does not look.
_GAME_FOLDERS = ("/usr/local/games", "/usr/games")
_HOME_FOLDERS = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")
_BUS = "DBUS_SESSION_BUS_ADDRESS"


def check_headless(program: Program | None) -> None:
    """Refuse a game that cannot be given an invisible display."""
    if not (program and program.command):
        raise UserError(
            "--headless needs a launch.command: a game that Steam starts, or that is already "
            "open, is on your own desktop. Leave --headless out."
        )
    if not shutil.which("Xvfb"):
        raise UserError(
            "--headless needs Xvfb, which runs on Linux. On Debian or Ubuntu: sudo apt install xvfb"
        )


class VirtualDisplay(Guarded):
    """An Xvfb server on a free display number."""

    name: str

    def open(self, window_shape: tuple[int, int] | None = None, more_options: Sequence[str] = ()) -> None:
        height, width = (size + _MARGIN for size in window_shape) if window_shape else _DEFAULT_SCREEN
        # -r turns key repeat off: a game would see a held key as released and pressed again.
        options = f"-displayfd 1 -screen 0 {width}x{height}x24 -nolisten tcp -noreset -r -s 0"
        self.run(["Xvfb", *options.split(), *more_options])
        deadline = time.monotonic() + _DISPLAY_SECONDS
        while not (number := re.search(r"^(\d+)\n", self.output(), re.MULTILINE)):
            if self.failure() or time.monotonic() > deadline:
                raise UserError(f"Xvfb {self.failure() or 'did not start in time'}. Check its installation.")
            time.sleep(0.02)
        self.name = f":{number[1]}"


class Preload(NamedTuple):
    """The clock's library, and the variables that tell it what to do."""

    library: str
    variables: Mapping[str, str]


class GameProcess(Guarded):
    """A launched game, with a scratch folder of its own."""

    def open(
        self, program: Program, display: str | None, index: int, seed: int, preload: Preload | None = None
    ) -> None:
        scratch = self.folder / "scratch"
        scratch.mkdir()
        values = {"seed": seed, "index": index, "python": sys.executable, "scratch": scratch}

        def filled(text: str) -> str:
            text = os.path.expanduser(text) if text.startswith("~/") else text  # No shell does it.
            return re.sub(rf"\{{({'|'.join(values)})\}}", lambda found: str(values[found[1]]), text)

        environment = dict(os.environ)
        if display:
            environment.pop("WAYLAND_DISPLAY", None)
            environment |= {"DISPLAY": display, "XDG_SESSION_TYPE": "x11"}
            environment |= {"SDL_VIDEODRIVER": "x11", "SDL_AUDIODRIVER": "dummy", "ALSOFT_DRIVERS": "null"}
            # These toolkits find a Wayland desktop without WAYLAND_DISPLAY, and would open the game there.
            environment |= {"GDK_BACKEND": "x11", "QT_QPA_PLATFORM": "xcb"}
            # An invisible display has no graphics card, and SDL's own drawing is far faster than a simulated one.
            environment |= {"SDL_RENDER_DRIVER": "software", "SDL_FRAMEBUFFER_ACCELERATION": "0"}
        elif sys.platform == "linux" and "HOME" in program.environment:
            # X11 looks for the desktop's password in the home folder.
            environment.setdefault("XAUTHORITY", os.path.expanduser("~/.Xauthority"))
        if "HOME" in program.environment:
            # A Python game still needs the packages of `pip install --user`.
            environment.setdefault("PYTHONUSERBASE", site.getuserbase())
            for name in _HOME_FOLDERS:  # These would lead the game back to your own settings.
                environment.pop(name, None)
        environment |= {name: filled(value) for name, value in program.environment.items()}
        if sys.platform == "linux":
            environment["PATH"] = os.pathsep.join([environment.get("PATH", os.defpath), *_GAME_FOLDERS])
        if program.folder and not program.folder.is_dir():
            raise UserError(
                f"There is no folder {program.folder} to start the game in. Correct launch.folder."
            )
        name, *arguments = map(filled, program.command)
        command = [_executable(name, program.folder, environment), *arguments]
        # Over the desktop's message bus, a GNOME game would hand over to its first copy and exit.
        # A snap cannot start without that bus.
        if display and _BUS not in program.environment and not command[0].startswith("/snap/"):
            environment[_BUS] = "disabled:"
        if preload:
            environment |= preload.variables
            environment["LD_PRELOAD"] = f"{preload.library} {environment.get('LD_PRELOAD', '')}".strip()
            # Nothing is preloaded into a set-group-id program, so the library first goes into one that only
            # runs the command, and has it run as a plain program from there.
            if os.stat(command[0]).st_mode & (stat.S_ISGID | stat.S_ISUID):
                environment["PLAYLOOP_CLOCK_UNPRIVILEGED"] = "1"
                command = [_executable("nice", None, {}), "-n", "0", *command]
        self.run(command, environment, program.folder)


def _executable(name: str, folder: Path | None, environment: Mapping[str, str]) -> str:
    path = environment.get("PATH", os.defpath)
    wanted = os.path.expanduser(name)
    found = shutil.which(
        Path(folder or "", wanted).absolute() if os.path.dirname(wanted) else wanted, path=path
    )
    if not found and os.path.isfile(beside := Path(folder or "", wanted)):
        fix = (
            f"Write it as './{name}' in launch.command."
            if shutil.which(beside.absolute())
            else "Make it executable (chmod +x), or put the program that runs it first in launch.command."
        )
        raise UserError(f"{beside} exists, but cannot be run as {name!r}. {fix}")
    if not found:
        raise UserError(
            f"Cannot find the program {name!r}. Install it, or give its full path in launch.command."
        )
    return os.path.abspath(found)


def ask_steam(steam_id: int) -> None:
    """Have Steam start a game. Steam owns that process, so it is not ended with the run."""
    address = f"steam://rungameid/{steam_id}"
    try:
        if sys.platform == "win32":
            os.startfile(address)
        else:
            opener = "open" if sys.platform == "darwin" else "steam"
            quiet = subprocess.DEVNULL
            subprocess.Popen(
                [opener, address], stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
            )
    except OSError:
        raise UserError(f"Cannot open {address}. Install Steam, or start the game yourself first.") from None
