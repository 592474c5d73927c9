"""The broadcast's address. Everything after its host is a secret, since it holds the stream key."""

import importlib.metadata
import itertools
import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from playloop.plugins.errors import UserError

VARIABLE = "PLAYLOOP_RTMP_URL"
HIDDEN = "<hidden>"
_ADDRESS = re.compile(r"rtmp\w*:[/\\]\S*[^\s'\".,]", re.IGNORECASE)
_ABOUT_RTMP = re.compile(r"^-+[\w-]*(rtmp|stream[_-]?key)|rtmp\w*:[/\\]", re.IGNORECASE)
_SHORTEST_KEY = 6
_FIRST_SAFE_PYAV = (18, 1, 1)


def checked(url: str, origin: str) -> str:
    """`url` without the white space that pasting adds. No message repeats it."""
    url = url.strip()
    try:
        parts = urlsplit(url)
        is_whole = bool(parts.hostname and parts.path.strip("/")) and parts.port != 0
    except ValueError:
        is_whole = False
    if not is_whole or parts.scheme not in ("rtmp", "rtmps") or not re.fullmatch(r"[!-~]+", url):
        raise UserError(
            f"{origin} must be an rtmp or rtmps address, with no spaces: the server's, then a slash "
            "and your stream key."
        )
    if parts.scheme == "rtmps":
        _require_certificate_checks()
    return parts.scheme + url[len(parts.scheme) :]  # FFmpeg knows its schemes in lower case only.


def _require_certificate_checks() -> None:
    version = importlib.metadata.version("av")
    if tuple(map(int, re.findall(r"\d+", version)[:3])) < _FIRST_SAFE_PYAV:
        raise UserError(
            f"PyAV {version} would give the stream key to an RTMPS server without checking its certificate. "
            "Run: pip install --upgrade av"
        )


def server(url: str) -> str:
    """The host and port, which are the only parts that may be shown."""
    return urlsplit(url).netloc.rpartition("@")[2]


def is_twitch(url: str) -> bool:
    return f".{urlsplit(url).hostname}".endswith((".twitch.tv", ".contribute.live-video.net"))


def without_keys(text: str, arguments: Sequence[str] = ()) -> str:
    """`text` without RTMP addresses, or the words of a command line that may be a misplaced key."""
    secrets, follows = [], False
    for word in arguments:
        if word.startswith("-"):
            follows = bool(_ABOUT_RTMP.search(word))
            secrets += re.split("[=: ]", word, maxsplit=1)[1:] * follows
        else:
            follows = follows or bool(_ABOUT_RTMP.search(word))
            secrets += [word] * follows
    for secret in itertools.chain(secrets, *map(str.split, secrets)):
        if len(secret) >= _SHORTEST_KEY:
            text = re.sub(re.escape(secret), HIDDEN, text, flags=re.IGNORECASE)
    return _ADDRESS.sub(HIDDEN, text)
