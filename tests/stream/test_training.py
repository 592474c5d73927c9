"""One real training run with --stream, seen through a browser, an RTMP receiver and its recording."""

import json
import os
import socket
import subprocess

import av
import numpy as np
import psutil
import pytest
from helpers import QUICK, TOYS, spawn
from screen.helpers import needs_programs
from stream.helpers import (
    KEY,
    PATIENCE,
    browser,
    free_port,
    page_url,
    probe,
    receiver,
    running,
    sheet,
    texts,
    wait_for,
)

NAME = "<img src=x onerror=alert(1)>"
FPS, KBPS = 10, 300


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """It starts with its port taken and its RTMP server down. The last test stops it."""
    folder, rtmp_port = tmp_path_factory.mktemp("run"), free_port()
    # A run cannot be called so, but a game of the user's can.
    game = folder / "game.py"
    game.write_text(TOYS.read_text().replace('"a toy"', repr(NAME)))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags = {"stream_port": taken.getsockname()[1], "rtmp_url": f"rtmp://127.0.0.1:{rtmp_port}/app/{KEY}"}
        flags |= {"vod": folder / "vod.mp4", "video_height": 180, "video_fps": FPS, "video_kbps": KBPS}
        flags |= {"game": game, "output_dir": folder, "model_name": "a&amp;b", "total_steps": "none"}
        process = spawn("--stream", "--json", scalar_summary_freq=50, **flags, **QUICK)
        process.folder, process.rtmp_port = folder, rtmp_port
        process.manager = running(process)
        try:
            yield process.manager.__enter__()
        finally:
            process.kill()


@pytest.mark.slow
def test_an_unreachable_server_and_a_taken_port_are_warnings(run):
    assert "Connection refused" in run.hear("the broadcast to 127.0.0.1")
    assert "Address already in use" in run.hear("the live page cannot use")
    assert page_url(run).startswith("http://127.0.0.1:")


@pytest.mark.slow
def test_the_broadcast_keeps_the_ingest_rules_and_reconnects(run):
    for attempt, seconds in enumerate((4.5, 2.5), 1):
        path = run.folder.parent / f"received-{run.pid}-{attempt}.flv"
        with receiver(run.rtmp_port, path, seconds) as ffmpeg:
            complaints = ffmpeg.communicate(timeout=PATIENCE)[1]
        assert ffmpeg.returncode == 0 and "Unexpected stream" not in complaints  # It got the right key.
        run.hear("Broadcasting to", times=attempt)

        video, audio, packets = probe(path)
        assert [video[fact] for fact in ("codec_name", "pix_fmt", "width", "height")] == [
            "h264",
            "yuv420p",
            320,
            180,
        ]
        assert (audio["codec_name"], audio["sample_rate"], audio["channels"]) == ("aac", "48000", 2)
        times = np.array([float(packet["pts_time"]) for packet in packets])
        np.testing.assert_allclose(np.diff(times), 1 / FPS, atol=0.002)
        keyframes = [index for index, packet in enumerate(packets) if "K" in packet["flags"]]
        assert keyframes == list(range(0, int(seconds * FPS), 2 * FPS))
        kbps = 8 * sum(int(packet["size"]) for packet in packets) / 1000 / seconds
        assert kbps == pytest.approx(KBPS, rel=0.3)
        with av.open(path) as received:
            assert not any(frame.to_ndarray().any() for frame in received.decode(audio=0))


def test_a_browser_sees_frames_and_numbers_change(run):
    url, requested, troubles = page_url(run), [], []
    with browser() as page:
        page.on("request", lambda request: requested.append(request.url))
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("console", lambda message: troubles.append(message.text))
        page.goto(url)
        frames, steps, actions = set(), set(), set()

        def has_seen_change():
            frames.add(page.locator("#game canvas").evaluate("canvas => canvas.toDataURL()"))
            steps.add(page.locator("#figures span").nth(1).text_content())
            actions.add(page.locator("#actions").text_content())
            return min(map(len, (frames, steps, actions))) >= 3

        wait_for(has_seen_change)
        page.wait_for_selector("#curve polyline", state="attached")
        assert "click" in page.locator("#actions").text_content()
        assert "value" in page.locator("#rewards").text_content()
        assert page.locator("#observation canvas").count() == 1
        header = page.locator("#header").text_content()
        assert NAME in header and "a&amp;b" in header and "sim backend" in header
        assert page.locator("img").count() == 0
        assert KEY not in page.content() + json.dumps(sheet(url))

        page.set_viewport_size({"width": 360, "height": 740})
        page.wait_for_selector("#frame[style*='width: 360px']")
        wait_for(lambda: page.evaluate("document.documentElement.scrollHeight > 1000"))
        assert page.evaluate("document.documentElement.scrollWidth") == 360

        page.goto(f"{url}/overlay?hide=game")
        page.wait_for_selector("#actions canvas")
        assert page.locator("#game").count() == 0
        backdrop = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
        assert backdrop == "rgba(0, 0, 0, 0)"
    assert not troubles
    assert all(each.startswith((url, "data:")) for each in requested)


def test_a_killed_recording_plays_and_training_goes_on(run):
    needs_programs("ffmpeg")
    path, url = run.folder / "vod.mp4", page_url(run)
    wait_for(lambda: len(probe(path)[2]) >= 2 * FPS)
    children = psutil.Process(run.pid).children()
    assert KEY not in str([child.cmdline() for child in children])
    (recorder,) = (
        child for child in children if any(os.path.samefile(file.path, path) for file in child.open_files())
    )
    recorder.kill()
    run.hear("the recording has stopped")
    decoding = subprocess.run(["ffmpeg", "-v", "error", "-i", path, "-f", "null", "-"], capture_output=True)
    assert (decoding.returncode, decoding.stderr) == (0, b"")
    with av.open(path) as recording:
        game = next(recording.decode(video=0)).to_ndarray(format="rgb24")[20:130, :140].astype(int)
    assert (np.abs(game - (255, 128, 0)).max(-1) < 24).sum() > 100  # The toy's marked cell.
    before = texts(sheet(url), "figures")[1]
    wait_for(lambda: texts(sheet(url), "figures")[1] != before)


def test_the_key_is_nowhere_afterwards(run):
    run.hear("the broadcast to")
    wait_for(lambda: texts(sheet(page_url(run)), "figures")[1:2] not in ([], ["0"]))
    run.manager.__exit__(None, None, None)
    assert json.loads(run.printed.splitlines()[-1])["steps"] > 0
    assert KEY not in run.printed + "".join(run.said)
    files = [path for path in run.folder.rglob("*") if path.is_file()]
    assert {"run.json", "checkpoint", "events"} <= {
        path.name if path.suffix == ".json" else path.name.replace("-", ".").partition(".")[0]
        for path in files
    }
    assert [path.name for path in files if KEY.encode() in path.read_bytes()] == []
