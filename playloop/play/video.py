"""Encode RGB frames as GIF or MP4."""

import io
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image


def shrink(frame: np.ndarray, longest_side: int) -> np.ndarray:
    picture = Image.fromarray(frame)
    picture.thumbnail((longest_side, longest_side), Image.Resampling.BILINEAR)
    return np.asarray(picture)


def tile(frames: list[np.ndarray], across: int) -> np.ndarray:
    """Lay frames of one size out in rows, with a line between them."""
    if len(frames) == 1:
        return frames[0]
    bordered = [np.pad(frame, ((1, 1), (1, 1), (0, 0)), constant_values=255) for frame in frames]
    return np.vstack([np.hstack(bordered[start : start + across]) for start in range(0, len(frames), across)])


def gif_bytes(frames: Iterable[np.ndarray], rate: float) -> bytes:
    pictures = (Image.fromarray(frame).quantize(method=Image.Quantize.FASTOCTREE) for frame in frames)
    buffer = io.BytesIO()
    # Viewers slow down frames shorter than 20 ms.
    next(pictures).save(
        buffer, "GIF", save_all=True, append_images=pictures, duration=max(20, round(1000 / rate)), loop=0
    )
    return buffer.getvalue()


def _write_gif(path: Path, frames: Iterable[np.ndarray], rate: float) -> None:
    path.write_bytes(gif_bytes(frames, rate))


def _write_mp4(path: Path, frames: Iterable[np.ndarray], rate: float) -> None:
    import av

    # FFmpeg opens the file itself. Given a Python file, PyAV prints a traceback for each write that fails.
    with av.open(f"file:{path}", "w", format="mp4") as container:
        stream = container.add_stream(
            "libx264", Fraction(rate).limit_denominator(100), options={"preset": "veryfast"}
        )
        for index, frame in enumerate(frames):
            # H.264's colour planes are half size, so both sides must be even.
            even = np.pad(frame, ((0, frame.shape[0] % 2), (0, frame.shape[1] % 2), (0, 0)), "edge")
            if index == 0:
                stream.height, stream.width, stream.pix_fmt = even.shape[0], even.shape[1], "yuv420p"
            container.mux(stream.encode(av.VideoFrame.from_ndarray(even, format="rgb24")))
        container.mux(stream.encode())


WRITERS = {".gif": _write_gif, ".mp4": _write_mp4}
