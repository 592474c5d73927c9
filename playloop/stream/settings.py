"""The settings of the live stream. A run stores none of them."""

import os
from dataclasses import dataclass
from typing import Any

from playloop.plugins.errors import UserError
from playloop.plugins.settings import declared, setting
from playloop.stream import address


def _unstored(default: Any, help: str, **rules: Any) -> Any:
    return setting(default, help, remembered=False, **rules)


@dataclass(frozen=True, repr=False)
class Outputs:
    """Where the stream goes: the page, a broadcast or a file."""

    stream_port: int = _unstored(
        8765, "The page's port. If it is taken, or 0, a free one is used.", at_least=0, at_most=65535
    )
    stream_host: str = _unstored("127.0.0.1", "Where the page listens. 0.0.0.0 opens it to your network.")
    rtmp_url: str = _unstored(
        "",
        f"Broadcast to this RTMP or RTMPS address, key included. By default {address.VARIABLE}; or none.",
        secret=True,
    )
    vod: str | None = _unstored(None, "Record the stream to this .mp4 file.")
    video_height: int = _unstored(720, "Of the broadcast and the recording.", at_least=180, at_most=1080)
    video_fps: int = _unstored(30, "Their frames a second.", at_least=5, at_most=60)
    video_kbps: int = _unstored(2500, "The broadcast's constant bit rate.", at_least=100, at_most=50_000)

    @property
    def broadcast_url(self) -> str | None:
        origin, url = "--rtmp_url", self.rtmp_url
        if not url:
            origin, url = address.VARIABLE, os.environ.get(address.VARIABLE, "")
        return None if url.strip().lower() in ("", "none") else address.checked(url, origin)

    def _changed(self) -> list[str]:
        return [name for name, each in declared(Outputs).items() if getattr(self, name) != each.default]

    def _check(self) -> None:
        if self.vod is not None and (not self.vod.lower().endswith(".mp4") or "://" in self.vod):
            raise UserError("--vod must name a file that ends with .mp4.")
        if not self.stream_host.strip():
            raise UserError("--stream_host is empty. Give an address, such as 127.0.0.1.")
        if self.broadcast_url:
            return
        for name in self._changed():
            if name == "video_kbps" or (name.startswith("video_") and not self.vod):
                needs = "--rtmp_url" if name == "video_kbps" else "--rtmp_url or --vod"
                raise UserError(
                    f"--{name} would be ignored: it needs {needs}. Set that too, or leave it out."
                )


@dataclass(frozen=True, repr=False)
class TrainStreamSettings(Outputs):
    """Streaming a run"""

    stream: bool = _unstored(False, "Show the agent playing and learning, on a live page.")

    def __post_init__(self) -> None:
        if self.stream:
            self._check()
        elif changed := self._changed():
            raise UserError(
                f"--{changed[0]} would be ignored: it needs --stream. Set that too, or leave it out."
            )


@dataclass(frozen=True, repr=False)
class StreamSettings(Outputs):
    """Streaming"""

    max_minutes: float | None = _unstored(
        None, "Stop after this long. By default, only Ctrl-C stops.", above=0
    )

    def __post_init__(self) -> None:
        self._check()
