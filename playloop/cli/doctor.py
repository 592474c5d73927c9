"""The doctor command: try each part that Playloop relies on, and say what is wrong."""

import importlib.metadata
import os
import platform
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from playloop import __version__
from playloop.agents import registry as agents
from playloop.compute.cluster.layout import read_layout
from playloop.config import flags
from playloop.config.commands import COMMANDS
from playloop.config.resolution import Config, resolve
from playloop.config.selection import select
from playloop.config.settings import DoctorSettings
from playloop.plugins import registry
from playloop.plugins.capacity import free_memory
from playloop.plugins.errors import UserError, how_to_install
from playloop.system import environment
from playloop.system.tables import print_table


def doctor(config: Config) -> dict[str, Any]:
    settings = config.section(DoctorSettings)
    played = {name: value for name in ("game", "map_name") if (value := getattr(settings, name))}
    if played:
        _training(played)  # Refuses a wrong name before anything slow.
    required: dict[str, Callable[[], str]] = {
        "playloop": lambda: (
            f"{__version__} on Python {platform.python_version()}, {platform.platform(terse=True)}"
        ),
        "libraries": lambda: _versions("tensorflow", "keras", "jax", "numpy", "tensorboard"),
        "devices": _devices,
        "TF_CONFIG": _cluster,
        "JAX bridge": _bridge,
        "output folder": partial(_output_folder, config.output_dir),
        "video": _video,
    }
    required |= {f"game {name}": partial(_game, name) for name in registry.game_names()}
    optional: dict[str, Callable[[], str]] = {
        "GPUs": _gpus,
        "profile extra": partial(_extra, "profile", "xprof"),
        "craftax extra": partial(_extra, "craftax"),
        "wandb extra": partial(_extra, "wandb"),
        "gym extra": partial(_extra, "gym", "gymnasium"),
        "atari extra": partial(_extra, "atari", "ale-py"),
        "box2d extra": partial(_extra, "box2d"),
        "minigrid extra": partial(_extra, "minigrid"),
        "mujoco extra": partial(_extra, "mujoco"),
        "pygame": _pygame,
        "screen games": _display,
        "stepped clock": _clock_library,
    }
    for name, plugin in registry.available().items():
        backends = plugin.backends.items()
        optional |= {f"{name} --backend {key}": backend.check for key, backend in backends if backend.check}
    checks = {}
    for name, check in (required | optional).items():
        try:
            checks[name] = {"status": "ok", "detail": check()}
        except Exception as error:
            checks[name] = {"status": "problem" if name in required else "optional", "detail": str(error)}
    if settings.speeds:
        checks |= {f"agent {name}": _speed(name, played) for name in agents.names()}
    print_table(
        ["check", "", ""], ([name, check["status"], check["detail"]] for name, check in checks.items())
    )
    return {
        "checks": checks,
        "problems": [name for name, check in checks.items() if check["status"] == "problem"],
    }


def _training(values: dict[str, str]) -> Config:
    return resolve(COMMANDS["train"], flags.from_values(values, "--"))


def _speed(agent: str, played: dict[str, str]) -> dict[str, Any]:
    """An agent that refuses the game, or needs more than a game, is skipped. One that fails is a problem."""
    from playloop.training.speed_trial import speed_trial

    environment.say(f"Timing {agent}.")
    try:
        return {"status": "ok"} | speed_trial(_training(played | {"agent_mode": agent}))
    except UserError as error:
        return {"status": "skipped", "detail": str(error)}
    except Exception as error:
        return {"status": "problem", "detail": f"{type(error).__name__}: {error}"}


def _versions(*libraries: str) -> str:
    return ", ".join(f"{library} {importlib.metadata.version(library)}" for library in libraries)


def _devices() -> str:
    environment.load_tensorflow()
    from playloop.compute.devices import find_devices

    devices = find_devices(0)
    precision = "with" if devices.has_bfloat16 else "without"
    return f"{devices.description}, {precision} bfloat16; {os.cpu_count()} cores, {free_memory() / 1e9:.1f} GB free"


def _cluster() -> str:
    layout = read_layout()
    return f"this is {layout.own}, of {len(layout.workers)} workers" if layout else "one machine"


def _gpus() -> str:
    environment.load_tensorflow()
    import tensorflow as tf

    if gpus := tf.config.list_physical_devices("GPU"):
        return f"TensorFlow sees {len(gpus)}"
    driver = (
        "although NVIDIA's driver is installed"
        if shutil.which("nvidia-smi")
        else "nor is there an NVIDIA driver"
    )
    raise UserError(f"TensorFlow sees none, {driver}. It needs CUDA's libraries. {how_to_install('gpu')}")


def _bridge() -> str:
    environment.load_tensorflow()
    from playloop.plugins.jax.bridge import probe

    probe()
    return "a JAX program runs inside TensorFlow"


def _output_folder(folder: Path) -> str:
    existing = next(path for path in (folder.resolve(), *folder.resolve().parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise UserError(f"Cannot write in {existing}. Choose another --output_dir.")
    return f"{folder}, with {shutil.disk_usage(existing).free / 1e9:.0f} GB free"


def _video() -> str:
    import av

    return f"GIF, and MP4 through {av.Codec('libx264', 'w').name}"


def _game(name: str) -> str:
    backends = select({"game": name}).plugin.backends.items()
    return ", ".join(
        f"{key} (needs the {backend.extra} extra)" if backend.extra else key for key, backend in backends
    )


def _extra(name: str, package: str | None = None) -> str:
    try:
        return _versions(package or name)
    except importlib.metadata.PackageNotFoundError:
        raise UserError(f"Not installed. {how_to_install(name)}") from None


def _pygame() -> str:
    """The two projects install the same files, so removing or upgrading one breaks the other."""
    found = [each for name in ("pygame", "pygame-ce") for each in importlib.metadata.distributions(name=name)]
    # A version that ends in +ce is an empty stand-in for pygame.
    installed = {each.name for each in found if not each.version.endswith("+ce")}
    if len(installed) != 1:
        problem = "Both pygame and pygame-ce are" if installed else "Neither pygame nor pygame-ce is"
        raise UserError(
            f"{problem} installed. Run: pip uninstall -y pygame pygame-ce && pip install pygame-ce"
        )
    return _versions(*installed)


def _clock_library() -> str:
    from playloop.plugins.screen.runtime.preload.library import library

    return str(library())


def _display() -> str:
    if sys.platform != "linux":
        return "the desktop"
    found = [f"display {os.environ['DISPLAY']}"] if os.environ.get("DISPLAY") else []
    found += ["Xvfb for --headless"] if shutil.which("Xvfb") else []
    if not found:
        raise UserError("No X display and no Xvfb. For --headless, run: apt-get install xvfb")
    return ", ".join(found)
