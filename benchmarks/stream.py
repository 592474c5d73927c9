"""What --stream costs training, and the memory of its processes under many viewers. Run it on an idle machine.

python benchmarks/stream.py speed [--cases alone viewer browser broadcast] [--repeats 3] [-- TRAINING FLAGS]
python benchmarks/stream.py memory [--minutes 5] [-- TRAINING FLAGS]

A viewer fetches and parses every picture, as the page does. `browser` draws them too, in a headless Chromium
on the same cores. `broadcast` adds 720p to a viewer, received by an ffmpeg on loopback.
"""

import argparse
import contextlib
import http.client
import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator

import psutil

VIEWERS = 20


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextlib.contextmanager
def training(flags: list[str]) -> Iterator[subprocess.Popen]:
    environment = os.environ | {"PLAYLOOP_RTMP_URL": "none"}
    with tempfile.TemporaryDirectory() as folder:
        command = [
            sys.executable,
            "-m",
            "playloop",
            "--clip_minutes",
            "0",
            *flags,
            "--output_dir",
            folder,
            "--json",
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
            try:
                yield process
            finally:
                process.terminate()
                process.wait(120)


@contextlib.contextmanager
def viewer(port: int) -> Iterator[list[float]]:
    """Yields the times at which pictures of play arrive."""
    arrivals: list[float] = []
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.2):
            connection, tag = http.client.HTTPConnection("127.0.0.1", port, timeout=30), ""
            with (
                contextlib.suppress(OSError, ValueError, http.client.HTTPException),
                contextlib.closing(connection),
            ):
                while not done.is_set():
                    connection.request("GET", f"/next?after={tag}")
                    reply = json.load(connection.getresponse())
                    tag = reply["tag"]
                    if reply["state"] == "Training":
                        arrivals.append(time.monotonic())

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield arrivals
    finally:
        done.set()


@contextlib.contextmanager
def helper(command: list[str]) -> Iterator[None]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield
            process.terminate()
            process.wait(30)
        finally:
            process.kill()


@contextlib.contextmanager
def browser(port: int) -> Iterator[None]:
    from playwright.sync_api import sync_playwright

    offline = [
        "--disable-gpu",
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
    ]
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
        launched.new_page().goto(f"http://127.0.0.1:{port}")
        yield


def wait_until(condition: Callable[[], object], process: subprocess.Popen) -> None:
    while not condition():
        if process.poll() is not None:
            sys.exit("Training ended before it could be measured.")
        time.sleep(0.1)


def steps_per_second(case: str, flags: list[str]) -> float:
    port, note = free_port(), ""
    with contextlib.ExitStack() as stack:
        if case != "alone":
            flags = [*flags, "--stream", "--stream_port", str(port)]
        if case == "broadcast":
            url = f"rtmp://127.0.0.1:{free_port()}/app/key"
            stack.enter_context(
                helper(["ffmpeg", "-nostdin", "-listen", "1", "-i", url, "-c", "copy", "-f", "null", "-"])
            )
            flags += ["--rtmp_url", url]
        process = stack.enter_context(training(flags))
        arrivals = [] if case == "alone" else stack.enter_context(viewer(port))
        if case == "browser":
            wait_until(lambda: arrivals, process)
            stack.enter_context(browser(port))
        result = json.loads(process.communicate()[0].splitlines()[-1])
    if case != "alone":
        note = f", {(len(arrivals) - 1) / (arrivals[-1] - arrivals[0]):.1f} pictures a second"
    print(f"{case}: {result['steps_per_second']:,.0f} steps/s{note}", flush=True)
    return result["steps_per_second"]


def speed(cases: list[str], repeats: int, flags: list[str]) -> None:
    rounds = [{case: steps_per_second(case, flags) for case in cases} for _ in range(repeats)]
    medians = {case: statistics.median(each[case] for each in rounds) for case in cases}
    for case, median in medians.items():
        print(f"Median, {case}: {median:,.0f} steps/s, {median / medians[cases[0]]:.0%} of {cases[0]}")


def memory(minutes: float, flags: list[str]) -> None:
    port = free_port()
    with contextlib.ExitStack() as stack:
        process = stack.enter_context(training([*flags, "--stream", "--stream_port", str(port)]))
        viewers = [stack.enter_context(viewer(port)) for _ in range(VIEWERS - 1)]
        wait_until(lambda: all(len(arrivals) > 20 for arrivals in viewers), process)
        trainer = psutil.Process(process.pid)
        (server,) = (child for child in trainer.children() if "playloop.stream.server" in child.cmdline())
        began = time.monotonic()
        for sample in range(11):
            # It asks for many pictures and reads none. The server drops it, so it comes back each time.
            with socket.create_connection(("127.0.0.1", port)) as stalled:
                stalled.sendall(b"GET /next HTTP/1.1\r\nHost: localhost\r\n\r\n" * 500)
                time.sleep(max(0.0, began + 6 * minutes * sample - time.monotonic()))
                trainer_mb, server_mb = (each.memory_info().rss / 1e6 for each in (trainer, server))
            fewest = min(map(len, viewers))
            print(
                f"{time.monotonic() - began:4.0f} s: trainer {trainer_mb:.0f} MB, server {server_mb:.1f} MB, "
                f"at least {fewest:,} pictures to each of {len(viewers)} viewers",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=("speed", "memory"))
    parser.add_argument(
        "--cases", nargs="+", default=["alone", "viewer"], choices=("alone", "viewer", "browser", "broadcast")
    )
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--minutes", type=float, default=5)
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options, flags = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]
    beacon = ["--map_name", "MoveToBeacon", "--agent_mode", "ppo"]
    if options.measure == "speed":
        speed(options.cases, options.repeats, flags or [*beacon, "--total_steps", "100000"])
    else:
        memory(options.minutes, flags or [*beacon, "--total_steps", "1e9"])
