"""Make the README's pictures from the shipped weights. The screenshot needs playwright and chromium.

python benchmarks/stream_pictures.py gif     # docs/images/agents.gif
python benchmarks/stream_pictures.py page    # docs/images/stream.png

Every clip is of seed 0, from a fixed step on.
"""

import contextlib
import itertools
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from playloop.config import flags
from playloop.config.commands import COMMANDS
from playloop.config.resolution import resolve
from playloop.play.players import chosen_player, on_host, play
from playloop.stream import shapes
from playloop.system import environment

IMAGES = Path(__file__).parents[1] / "docs" / "images"
# A caption, the flags and the first step shown.
CLIPS = (
    ("StarCraft II minigame (simulator)", "--map_name MoveToBeacon", 0),
    ("Boss fight from pixels (simulator)", "--game isaac", 120),
    ("Craftax", "--game craftax", 0),
    ("Terra excavation", "--game terra", 0),
    ("A maze it has never seen", "--game maze", 0),
)
FRAMES, MILLISECONDS = 70, 120
HEIGHT, CAPTION, GAP = 180, 24, 6


def clip(arguments: str, first: int) -> list[Image.Image]:
    config = resolve(COMMANDS["record"], flags.from_arguments(["--pretrained", *arguments.split()]))
    with contextlib.closing(on_host(config.build_game(1, evaluation=True), 1, 0)) as games:
        turns = itertools.islice(play(games, chosen_player(config, games)[0]), first, first + FRAMES)
        return [
            ImageOps.contain(Image.fromarray(games.draw(0)), (250, HEIGHT), Image.Resampling.BOX)
            for _ in turns
        ]


def gif() -> None:
    environment.prepare()
    clips = [clip(arguments, first) for _, arguments, first in CLIPS]
    lefts = np.cumsum([GAP, *(frames[0].width + GAP for frames in clips)]).tolist()
    backdrop = Image.new("RGB", (lefts[-1], GAP + HEIGHT + CAPTION), shapes.BACKDROP)
    for (caption, _, _), (left, right) in zip(CLIPS, itertools.pairwise(lefts), strict=True):
        place = (left + right - GAP) / 2, GAP + HEIGHT + CAPTION / 2
        ImageDraw.Draw(backdrop).text(place, caption, shapes.INK, shapes.font(12), anchor="mm")
    # All frames are quantised as one tall picture: with one palette, what stands still costs nothing.
    reel = Image.new("RGB", (backdrop.width, FRAMES * backdrop.height))
    tops = range(0, reel.height, backdrop.height)
    for top, pictures in zip(tops, zip(*clips, strict=True), strict=True):
        reel.paste(backdrop, (0, top))
        for left, picture in zip(lefts, pictures, strict=False):
            reel.paste(picture, (left, top + GAP + (HEIGHT - picture.height) // 2))
    reel = reel.quantize(255, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
    first, *rest = (reel.crop((0, top, reel.width, top + backdrop.height)) for top in tops)
    first.save(IMAGES / "agents.gif", save_all=True, append_images=rest, duration=MILLISECONDS, loop=0)


def page() -> None:
    """A real training run, once it has learnt."""
    from playwright.sync_api import sync_playwright

    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        # The preset's own budget would end the run before the picture is taken.
        training = "--map_name MoveToBeacon --agent_mode ppo --model_name beacon --total_steps 1e6"
        training += " --stream --stream_port 0 --rtmp_url none --clip_minutes 0"
        command = [sys.executable, "-m", "playloop", *training.split(), "--output_dir", folder]
        process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        stack.callback(process.terminate)
        assert process.stderr
        url = next(line for line in process.stderr if line.startswith("Live page")).split()[2]
        next(line for line in process.stderr if re.search(r"score 2[4-9]\.", line))
        offline = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
        chromium = stack.enter_context(sync_playwright()).chromium
        browser = chromium.launch(executable_path=shutil.which("chromium"), args=offline)
        tab = browser.new_page(viewport={"width": 1280, "height": 756})  # The panels, and the toolbar.
        tab.goto(url)
        tab.locator("#rewards span", has_text=re.compile(r"step [7-9]\d")).wait_for(
            state="attached", timeout=120_000
        )
        tab.screenshot(path=IMAGES / "stream.png")


if __name__ == "__main__":
    {"gif": gif, "page": page}[sys.argv[1]]()
