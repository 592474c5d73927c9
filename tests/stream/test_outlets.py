"""The page's server and the encoders, each in its own process, when things go wrong."""

import contextlib
import itertools
import select
import socket
import ssl
import subprocess
import sys
import threading
import time
import urllib.error

import av
import numpy as np
import psutil
import pytest
from screen.helpers import needs_programs
from stream.helpers import (
    KEY,
    PATIENCE,
    free_port,
    get,
    outlet,
    probe,
    receiver,
    scene,
    sheet,
    texts,
    wait_for,
)

from playloop.stream.composition import compose
from playloop.stream.encoder import pauses
from playloop.stream.painting import paint
from playloop.stream.scene import halted

SMALL = {"height": 180, "fps": 10}


@pytest.fixture(scope="module")
def server():
    with outlet("server", host="127.0.0.1", port=0) as opened:
        opened.url = wait_for(lambda: opened.facts.get("url"))
        yield opened


def test_a_stalled_viewer_is_dropped_and_holds_up_nobody(server):
    noise = np.random.default_rng(0).integers(256, size=(720, 1280, 3), dtype=np.uint8)
    server.scenes.put(scene("noise", frame=noise))
    wait_for(lambda: "noise" in texts(sheet(server.url), "header"))
    with socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2])), PATIENCE) as stalled:
        stalled.sendall(b"GET /next HTTP/1.1\r\nHost: localhost\r\n\r\n" * 30)  # Far more than sockets hold.

        def is_connected():
            return stalled.getsockname() in [
                each.raddr for each in psutil.Process(server._process.pid).net_connections()
            ]

        assert stalled.recv(1)  # It is being served.
        assert "noise" in texts(sheet(server.url), "header")
        wait_for(lambda: not is_connected())
    server.scenes.put(scene("later"))
    wait_for(lambda: "later" in texts(sheet(server.url), "header"))


def test_a_picture_that_cannot_be_drawn_is_named_and_the_figures_stay(server):
    server.scenes.put(scene("misshapen", frame=np.zeros(5)))
    wait_for(lambda: "misshapen" in texts(sheet(server.url), "header"))
    wait_for(lambda: "cannot draw the game" in server.facts["say"])


def test_a_picture_that_cannot_be_drawn_does_not_end_the_video(tmp_path, capsys):
    path = tmp_path / "vod.mp4"
    with outlet("encoder", scene(frame=np.zeros(5)), path=str(path), **SMALL) as recorder:
        wait_for(lambda: "failure" in recorder.facts or (path.exists() and probe(path)[2]))
    assert "failure" not in recorder.facts
    assert capsys.readouterr().err.count("the recording cannot draw the game") == 1


def test_a_recording_that_never_began_is_named(tmp_path):
    with outlet("encoder", scene() | {"play": None}, path=str(tmp_path / "vod.mp4"), **SMALL) as recorder:
        pass
    assert "vod.mp4 was not recorded" in recorder.facts["say"] and not list(tmp_path.iterdir())


def test_a_private_page_answers_only_to_this_machines_names(server):
    assert b"Playloop" in get(server.url, Host="localhost:1")
    with pytest.raises(urllib.error.HTTPError, match="403"):
        get(f"{server.url}/next", Host="elsewhere.invalid")
    with pytest.raises(urllib.error.HTTPError, match="403"):
        get(f"{server.url}/status", Origin="http://elsewhere.invalid")


def test_the_video_of_a_run_that_dies_ends_by_saying_so(tmp_path):
    path = tmp_path / "vod.mp4"
    with outlet("encoder", path=str(path), **SMALL) as recorder:
        wait_for(lambda: "path" in recorder.facts)
    with av.open(path) as recording:
        *_, last = (frame.to_ndarray(format="rgb24") for frame in recording.decode(video=0))
    errors = {
        state: np.abs(paint(compose(halted(scene(), state)), 320, 180).astype(int) - last)[:17, 280:].mean()
        for state in ("Training", "Ended", "Crashed")
    }
    assert min(errors, key=errors.get) == "Crashed"


def test_a_frozen_outlet_blocks_neither_scenes_nor_the_end(tmp_path):
    with outlet("encoder", path=str(tmp_path / "vod.mp4"), **SMALL) as frozen:
        process = psutil.Process(frozen._process.pid)
        process.suspend()
        for _ in range(200):
            frozen.scenes.put(scene(frame=np.zeros((540, 960, 3), np.uint8)))
        frozen.close(time.monotonic())
        assert not process.is_running()


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's file size")
def test_a_full_disk_ends_the_recording_and_an_earlier_one_is_kept(tmp_path, capsys):
    (tmp_path / "vod.mp4").write_text("earlier")
    path = tmp_path / "vod-2.mp4"
    with outlet("encoder", path=str(tmp_path / "vod.mp4"), **SMALL) as recorder:
        wait_for(lambda: path.exists() and probe(path)[2])
        psutil.Process(recorder._process.pid).rlimit(psutil.RLIMIT_FSIZE, (path.stat().st_size + 100,) * 2)
        wait_for(lambda: recorder.facts["watched"] is False)
    assert "has stopped: File too large" in capsys.readouterr().err
    assert (tmp_path / "vod.mp4").read_text() == "earlier"
    with av.open(path) as recording:
        assert len(list(itertools.islice(recording.decode(video=0), 20))) == 20


def test_pauses_between_attempts_double_up_to_a_minute():
    assert list(itertools.islice(pauses(), 8)) == [1, 2, 4, 8, 16, 32, 60, 60]


@pytest.mark.slow
def test_a_server_that_never_answers_is_given_up_on():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"rtmp://127.0.0.1:{silent.getsockname()[1]}/app/{KEY}"
        with outlet("encoder", url=url, kbps=300, **SMALL) as broadcast:
            assert "is down" in wait_for(lambda: broadcast.facts.get("say"))


@contextlib.contextmanager
def tls_in_front_of(port, certificate, key):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    def relay(listener):
        while listener.fileno() >= 0:
            with (
                contextlib.suppress(OSError),
                context.wrap_socket(listener.accept()[0], server_side=True) as outer,
                socket.create_connection(("127.0.0.1", port)) as inner,
            ):
                while True:
                    source = outer if outer.pending() else select.select([outer, inner], [], [])[0][0]
                    if not (data := source.recv(2**16)):
                        break
                    (inner if source is outer else outer).sendall(data)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, args=(listener,), daemon=True).start()
        yield listener.getsockname()[1]


def test_rtmps_goes_only_to_a_server_with_a_trusted_certificate(tmp_path, monkeypatch):
    needs_programs("openssl", "ffmpeg")
    certificate, key, port = tmp_path / "certificate.pem", tmp_path / "key.pem", free_port()
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    )
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    with tls_in_front_of(port, certificate, key) as secure:
        url = f"rtmps://localhost:{secure}/app/{KEY}"
        with receiver(port, tmp_path / "untrusted.flv", 1) as ffmpeg:
            wait_for(lambda: psutil.Process(ffmpeg.pid).net_connections())
            with outlet("encoder", url=url, kbps=300, **SMALL) as broadcast:
                assert "is down" in wait_for(lambda: broadcast.facts.get("say"))
        assert not (tmp_path / "untrusted.flv").exists()

        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with (
            receiver(port, tmp_path / "trusted.flv", 1) as ffmpeg,
            outlet("encoder", url=url, kbps=300, **SMALL),
        ):
            assert ffmpeg.wait(PATIENCE) == 0
    assert probe(tmp_path / "trusted.flv")[0]["codec_name"] == "h264"
