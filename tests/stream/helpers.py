"""Scenes, outlets, a browser and an RTMP receiver, all on loopback."""

import contextlib
import json
import shutil
import socket
import subprocess
import threading
import time
import urllib.request

import numpy as np
import psutil
from screen.helpers import needs_programs

from playloop.stream.outlet import Outlet

PATIENCE = 300  # Seconds. Only a failing test waits this long.
KEY = "live_4242_sEcReTkEy"
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.1)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def get(url, **headers):
    with _DIRECT.open(urllib.request.Request(url, headers=headers), timeout=PATIENCE) as response:
        return response.read()


def sheet(url):
    """What the page would draw now, or None if it is not being served yet."""
    with contextlib.suppress(OSError):
        return json.loads(get(f"{url}/next") or "null")


def texts(reply, panel):
    shapes = reply["panels"][panel] if reply else []
    return [shape["text"] for shape in shapes if shape["kind"] == "text" and shape["text"]]


def choice(scores, chosen=0, **changes):
    """A discrete head."""
    scores = np.array(scores, np.float32)
    plain = {"kind": "discrete", "name": "act", "labels": [], "used": True, "earned": None, "cells": None}
    plain |= {"chosen": chosen, "scores": scores, "legal": np.ones(len(scores), bool), "are_q_values": False}
    return plain | changes


def continuous(action, mean=0.0, deviation=0.5, low=-2.0, high=2.0, **changes):
    arrays = {"action": action, "mean": mean, "deviation": deviation, "low": low, "high": high}
    plain = {"kind": "continuous", "name": "torque", "labels": [], "used": True, "earned": None}
    return plain | {name: np.full(len(action), each, np.float32) for name, each in arrays.items()} | changes


def channel(name="reward", **changes):
    plain = {"name": name, "heads": [name], "earned": 1.0, "earned_before": None, "terms": {}}
    return plain | {"rewards": [0.0, 1.0], "values": [(0, 0.5), (1, 0.25)]} | changes


def scene(title="Toy", color=(255, 128, 0), **play):
    plain = {
        "frame": np.full((90, 160, 3), color, np.uint8),
        "score": 1.0,
        "steps": 2,
        "observations": [{"name": "cue", "values": np.arange(3), "classes": 0, "high": 1.0}],
        "heads": [choice([0.25, 0.75])],
        "keys": {},
        "channels": [channel()],
    }
    figures = [{"label": f"Figure {index}", "value": f"{index}1.5", "note": ""} for index in range(5)]
    header = {"title": title, "player": title, "backend": title, "state": "Training", "is_moving": True}
    return header | {
        "figures": figures,
        "curve": [(100, 0.0, 4), (200, 1.0, 4), (900, 7.5, 6)],
        "play": plain | play,
    }


@contextlib.contextmanager
def outlet(module, first=None, **options):
    opened = Outlet("the outlet", f"playloop.stream.{module}", options)
    try:
        opened.scenes.put(first or scene())
        yield opened
    finally:
        opened.close(time.monotonic() + PATIENCE)


@contextlib.contextmanager
def running(process):
    """A spawned command. Its `said` fills with its standard error, and on leaving it must stop cleanly."""
    process.said = []
    reader = threading.Thread(target=lambda: process.said.extend(process.stderr))
    reader.start()

    def hear(words, times=1):
        def lines():
            assert process.poll() is None, "".join(process.said)
            return [line for line in process.said if words in line][times - 1 :]

        return wait_for(lines)[0]

    process.hear = hear
    try:
        yield process
        children = psutil.Process(process.pid).children(recursive=True)
        process.terminate()
        assert process.wait(PATIENCE) == 0, "".join(process.said)
        process.printed = process.stdout.read()
        assert not [child for child in children if child.is_running()]
    finally:
        process.kill()
        reader.join(PATIENCE)


def page_url(process):
    return process.hear("Live page").split()[2]


@contextlib.contextmanager
def browser():
    needs_programs("chromium")
    from playwright.sync_api import sync_playwright

    offline = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    offline += ["--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        path = shutil.which("chromium")
        launched = playwright.chromium.launch(executable_path=path, args=offline, timeout=1000 * PATIENCE)
        with contextlib.closing(launched):
            page = launched.new_page(viewport={"width": 1280, "height": 720})
            page.set_default_timeout(1000 * PATIENCE)
            yield page


@contextlib.contextmanager
def receiver(port, path, seconds):
    """An ffmpeg that takes this many seconds of one broadcast, and then hangs up."""
    needs_programs("ffmpeg")
    command = ["ffmpeg", "-nostdin", "-v", "warning", "-listen", "1", "-analyzeduration", "500000"]
    command += ["-i", f"rtmp://127.0.0.1:{port}/app/{KEY}", "-t", str(seconds), "-c", "copy", str(path)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def probe(path):
    """The video stream, the audio stream and the video's packets."""
    needs_programs("ffmpeg")
    command = ["ffprobe", "-v", "quiet", "-of", "json", "-show_streams", "-show_packets", str(path)]
    found = json.loads(subprocess.run(command, capture_output=True, timeout=PATIENCE).stdout)
    streams = {stream["codec_type"]: stream for stream in found.get("streams", [])}
    packets = [packet for packet in found.get("packets", []) if packet["codec_type"] == "video"]
    return streams.get("video"), streams.get("audio"), packets
