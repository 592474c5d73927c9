"""A worker process: build the game that FOLDER/job.json describes, and play it for the trainer.

Usage: python -m playloop.plugins.process.worker FOLDER
"""

import json
import logging
import secrets
import socket
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from playloop.plugins import registry
from playloop.plugins.errors import UserError, own_trail
from playloop.plugins.process.channel import Channel
from playloop.plugins.process.failures import GaveUp
from playloop.plugins.process.solo import begin, play

LOOPBACK = "127.0.0.1"
_GREETING_SECONDS = 10.0


class _Warnings(logging.Handler):
    """Holds the game's warnings for the next reply, since nobody reads a worker's own output."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


def serve(folder: Path) -> None:
    job = json.loads((folder / "job.json").read_text())
    sys.path[:] = job["path"]
    channel, warnings = _await_trainer(folder, job["token"].encode()), _Warnings()
    logging.getLogger("playloop").addHandler(warnings)

    def reply(kind: str, value: Any) -> None:
        channel.send([kind, value, warnings.messages])
        warnings.messages = []

    # The game closes after a failure is reported, since closing a broken game may hang.
    with closing(channel.socket), ExitStack() as stack:
        try:
            build = registry.load(job["build"])
            game = stack.enter_context(closing(build(job["index"], job["seed"], **job["options"])))
            reply("done", begin(game))
            while request := _next_request(channel):
                reply("done", game.draw(*request[1:]) if isinstance(request, list) else play(game, request))
        except UserError as error:
            reply("refused", str(error))
        except GaveUp as error:
            reply("gave up", str(error))
        except Exception as error:
            reply("failed", own_trail(error))


def _await_trainer(folder: Path, token: bytes) -> Channel:
    """Any local program can reach the port, but only the trainer can read the token from the folder."""
    with socket.create_server((LOOPBACK, 0)) as server:
        (folder / "port.partial").write_text(str(server.getsockname()[1]))
        (folder / "port.partial").replace(folder / "port")
        while True:
            connection, _ = server.accept()
            connection.settimeout(_GREETING_SECONDS)
            with suppress(OSError):
                if secrets.compare_digest(connection.recv(len(token)), token):
                    return Channel(connection)
            connection.close()


def _next_request(channel: Channel) -> Any:
    """None once the trainer is done. This wait needs no deadline: the guardian ends an orphan."""
    with suppress(OSError):
        return channel.receive()
    return None


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
