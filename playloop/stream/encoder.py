"""The outlet that encodes scenes as H.264 with silent AAC: to an RTMP server, or to a file."""

import contextlib
import itertools
import ssl
import time
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from playloop.stream import address
from playloop.stream.composition import compose
from playloop.stream.outlet import LatestScene, draw_or_fall_back, explain, report, serve, warn_once
from playloop.stream.painting import paint
from playloop.stream.scene import Scene

_KEYFRAME_SECONDS = 2
_SAMPLE_RATE, _SAMPLES = 48_000, 1024  # Samples in a second, and in one AAC frame.
_MOST_LAG_SECONDS = 3.0
_SERVER_SECONDS = 10  # A server that takes or answers nothing for this long counts as gone.
_LONGEST_PAUSE, _HEALTHY_SECONDS = 60.0, 30.0
_BT709 = 1
# Each fragment is playable once written, so a crash loses only the last keyframe's worth.
_FRAGMENTS = {"movflags": "frag_keyframe+empty_moov+default_base_moof", "flush_packets": "1"}
_LAST_SCENE_SECONDS = 1  # The last scene says how the run ended, so it stays long enough to be read.
_AUTHORITIES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")


class _Encoder:
    """Encodes to one file or connection. Its frames are evenly spaced, and it starts with a keyframe."""

    def __init__(self, container: Any, height: int, fps: int, kbps: int | None = None) -> None:
        self._container, self._fps = container, fps
        self._frames = self._samples = 0
        interval = _KEYFRAME_SECONDS * fps
        rate = f"bitrate={kbps}:vbv-maxrate={kbps}:vbv-bufsize={kbps}:nal-hrd=cbr" if kbps else "crf=21"
        # One thread can encode up to 720p at 30 frames a second, which leaves the other cores to training.
        threads = 1 if height * height * fps <= 720 * 720 * 30 else 0
        parameters = (
            f"keyint={interval}:min-keyint={interval}:scenecut=0:force-cfr=1:threads={threads}:{rate}"
        )
        options = {"preset": "superfast", "tune": "zerolatency", "x264-params": parameters}
        self._video = video = container.add_stream("libx264", fps, options=options)
        video.width, video.height, video.pix_fmt = round(height * 8 / 9) * 2, height // 2 * 2, "yuv420p"
        context = video.codec_context
        context.colorspace = context.color_primaries = context.color_trc = _BT709
        context.bit_rate = 1000 * (kbps or 0)
        self._audio = container.add_stream("aac", _SAMPLE_RATE, layout="stereo")
        self._audio.bit_rate = 128_000
        self._silence = av.AudioFrame.from_ndarray(np.zeros((2, _SAMPLES), np.float32), "fltp", "stereo")
        self._silence.sample_rate = _SAMPLE_RATE
        container.start_encoding()

    def encode(self, scenes: LatestScene, title: str, settings: str) -> None:
        """Add the latest scene at each tick of the clock, until there are no more.

        If it falls behind, a warning names the outlet's `title` and the `settings` to lower.
        """
        painted, picture, due = None, None, time.monotonic()
        while True:
            is_last = scenes.closed.wait(max(due - time.monotonic(), 0))
            lag = time.monotonic() - due
            # When it is late, it repeats the last picture, which costs far less than painting a new one.
            if scenes.scene is not painted and (picture is None or is_last or lag < 0.5):
                painted = scenes.scene
                assert painted is not None
                picture = draw_or_fall_back(painted, self._paint, title)
            self._add(picture)
            if is_last:
                for _ in range(_LAST_SCENE_SECONDS * self._fps):
                    self._add(picture)
                self._container.mux([*self._video.encode(), *self._audio.encode()])
                return
            due += 1 / self._fps
            if lag > _MOST_LAG_SECONDS:
                due = time.monotonic()
                warn_once(f"{title} cannot keep up, and skips some seconds", f"Lower {settings}.")

    def _paint(self, scene: Scene) -> Any:
        pixels = paint(compose(scene), self._video.width, self._video.height)
        return av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(format="yuv420p", dst_colorspace="ITU709")

    def _add(self, picture: Any) -> None:
        picture.pts, picture.time_base = self._frames, Fraction(1, self._fps)
        self._container.mux(self._video.encode(picture))
        self._frames += 1
        while self._samples * self._fps < self._frames * _SAMPLE_RATE:
            self._silence.pts, self._silence.time_base = self._samples, Fraction(1, _SAMPLE_RATE)
            self._container.mux(self._audio.encode(self._silence))
            self._samples += _SAMPLES


def record(scenes: LatestScene, path: Path, height: int, fps: int) -> None:
    report(watched=True)
    scene = scenes.after(None)
    while scene and not scene["play"]:  # There is nothing to record while the game compiles.
        scene = scenes.after(scene)
    if scene is None:
        report(say=f"Warning: {path} was not recorded, since the stream ended before any play was shown.")
        return
    free = _claim(path)
    kept = "" if free == path else f", since {path.name} exists"
    report(path=str(free), say=f"Recording to {free}{kept}.")
    try:
        with _opened(f"file:{free}", "mp4", _FRAGMENTS) as container:
            _Encoder(container, height, fps).encode(scenes, "the recording", "--video_height or --video_fps")
    except (av.FFmpegError, OSError):
        _keep_whole_fragments(free)
        raise


def broadcast(scenes: LatestScene, url: str, height: int, fps: int, kbps: int) -> None:
    server, waits, is_known_down = address.server(url), pauses(), False
    options = {"rw_timeout": str(_SERVER_SECONDS * 10**6), "flvflags": "no_duration_filesize"}
    options |= _verifying() if url.startswith("rtmps") else {}
    scenes.after(None)
    while not scenes.closed.is_set():
        began = time.monotonic()
        try:
            with _opened(url, "flv", options) as container:
                encoder = _Encoder(container, height, fps, kbps)
                report(watched=True, say=f"Broadcasting to {server}.")
                is_known_down = False
                encoder.encode(scenes, "the broadcast", "--video_height, --video_fps or --video_kbps")
        except (av.FFmpegError, OSError) as error:
            if not is_known_down:
                warning = f"Warning: the broadcast to {server} is down ({explain(error)}), and keeps trying."
                report(watched=False, say=f"{warning} If that lasts, check the address and the key.")
            waits = pauses() if time.monotonic() - began > _HEALTHY_SECONDS and not is_known_down else waits
            is_known_down = True
            scenes.closed.wait(next(waits))


def pauses() -> Iterator[float]:
    """Seconds before each further attempt to connect."""
    return itertools.accumulate(
        itertools.repeat(2.0), lambda last, by: min(last * by, _LONGEST_PAUSE), initial=1.0
    )


def _verifying() -> dict[str, str]:
    """FFmpeg would hand the key to any server unless told to check. Its build may not know the system's list."""
    lists = (ssl.get_default_verify_paths().cafile, *_AUTHORITIES)
    found = [name for name in lists if name and Path(name).is_file()]
    return {"tls_verify": "1"} | ({"ca_file": found[0]} if found else {})


@contextlib.contextmanager
def _opened(place: str, kind: str, options: dict[str, str]) -> Iterator[Any]:
    container = av.open(place, "w", format=kind, container_options=options)
    try:
        yield container
    except BaseException:
        with contextlib.suppress(av.FFmpegError, OSError):  # The first failure is the one to report.
            container.close()
        raise
    container.close()


def _claim(path: Path) -> Path:
    """A new, empty file: `path`, or else a numbered name beside it. No recording is ever overwritten."""
    for number in itertools.count(1):
        free = path if number == 1 else path.with_stem(f"{path.stem}-{number}")
        with contextlib.suppress(FileExistsError):
            free.touch(exist_ok=False)
            break
    return free


def _keep_whole_fragments(path: Path) -> None:
    """A full disk can cut a fragment's index short, and players then refuse the whole file."""
    with contextlib.suppress(OSError), path.open("rb+") as file:
        length, end, whole = path.stat().st_size, 0, 0
        # An MP4 is a row of boxes, each led by its size and kind. A fragment ends with its media data.
        while (size := int.from_bytes(file.read(4))) >= 8 and (end := end + size) <= length:
            whole = end if file.read(4) == b"mdat" else whole
            file.seek(end)
        file.truncate(whole)


def _work(scenes: LatestScene, path: str | None = None, **options: Any) -> None:
    record(scenes, Path(path), **options) if path else broadcast(scenes, **options)


if __name__ == "__main__":
    cv2.setNumThreads(0)
    serve(_work)
