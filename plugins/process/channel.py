"""Messages over a socket: JSON values with NumPy arrays anywhere among them, and no pickle."""

import json
import math
import socket
import struct
import time
from typing import Any

import numpy as np

_LENGTHS = struct.Struct("<QQ")  # Of the JSON text, and of the arrays' bytes that follow it.
_ARRAY = "\0array"
_CHUNK = 2**16


class Channel:
    """Raises `TimeoutError` at a deadline of `time.monotonic`, and another `OSError` if the far end is gone."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket, self._arrived = connection, bytearray()

    def send(self, message: Any, deadline: float | None = None) -> None:
        body = bytearray()

        def encode(value: Any) -> Any:
            array = np.asarray(value)
            if array.dtype.kind not in "biuf":
                raise TypeError(f"A game can send numbers and arrays of them, not {type(value).__name__}.")
            place = [array.dtype.str, array.shape, len(body)]
            body.extend(array.tobytes())
            return {_ARRAY: place}

        text = json.dumps(message, default=encode).encode()
        self._allow_until(deadline)
        self.socket.sendall(_LENGTHS.pack(len(text), len(body)) + text + body)

    def receive(self, deadline: float | None = None) -> Any:
        """The next message, with lists for its tuples. What came before a deadline is kept for the next call."""
        self._fill(_LENGTHS.size, deadline)
        text_size, body_size = _LENGTHS.unpack_from(self._arrived)
        middle = _LENGTHS.size + text_size
        self._fill(middle + body_size, deadline)
        text, body = self._arrived[_LENGTHS.size : middle], self._arrived[middle : middle + body_size]
        del self._arrived[: middle + body_size]

        def decode(table: dict[str, Any]) -> Any:
            if _ARRAY not in table:
                return table
            dtype, shape, offset = table[_ARRAY]
            return np.frombuffer(body, dtype, math.prod(shape), offset).reshape(shape)

        return json.loads(text, object_hook=decode)

    def _fill(self, size: int, deadline: float | None) -> None:
        while len(self._arrived) < size:
            self._allow_until(deadline)
            try:
                data = self.socket.recv(_CHUNK)
            except BlockingIOError:  # How a socket with no time left says that nothing has come.
                raise TimeoutError from None
            if not data:
                raise ConnectionResetError
            self._arrived += data

    def _allow_until(self, deadline: float | None) -> None:
        self.socket.settimeout(None if deadline is None else max(deadline - time.monotonic(), 0))
