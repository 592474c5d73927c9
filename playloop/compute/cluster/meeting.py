"""The workers meet on the chief's own port, before TensorFlow takes it over. Their connections outlive that."""

import contextlib
import os
import socket
import time
from typing import Any

from playloop.compute.cluster.layout import Layout
from playloop.plugins.errors import UserError
from playloop.plugins.process.channel import Channel
from playloop.system.environment import say

_GREETING_SECONDS = 5.0
_RETRY_SECONDS = 0.2
# A caller or a listener that is gone, or is not Playloop.
_NO_ANSWER = (OSError, ValueError, KeyError, TypeError)


def listen(layout: Layout) -> socket.socket:
    """Listen on this worker's port. Its host name is not bound, since that may resolve to loopback here."""
    own, is_local = layout.own, all(worker.is_on_loopback for worker in layout.workers)
    both = not is_local and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in own.host else socket.AF_INET
    try:
        return socket.create_server(
            (own.host if is_local else "", own.port), family=family, dualstack_ipv6=both
        )
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise UserError(
            f"Cannot listen as {own}: {reason}. Stop whatever has that port, or give another in TF_CONFIG."
        ) from None


def receive_workers(layout: Layout, seconds: float, notice: Any) -> dict[int, Channel]:
    """For the chief: a connection to each other worker, by rank. `notice` goes to any that asks for it."""
    deadline, arrived = time.monotonic() + seconds, dict[int, Channel]()
    try:
        with listen(layout) as server:
            say(f"Waiting for {', '.join(map(str, layout.workers[1:]))}.")
            while len(arrived) < len(layout.workers) - 1 and (left := deadline - time.monotonic()) > 0:
                server.settimeout(left)
                with contextlib.suppress(*_NO_ANSWER):
                    _greet(server.accept()[0], layout, arrived, {"notice": notice, "left": left})
        if late := [worker for rank, worker in enumerate(layout.workers) if rank and rank not in arrived]:
            problem = (
                f"No word from {' or '.join(map(str, late))} within {seconds:g} seconds. Start the same command "
                f"on every machine, check that each can reach {layout.own.address}, or raise --join_seconds."
            )
            for channel in arrived.values():
                _tell(channel, {"refusal": problem})
            raise UserError(problem)
    except BaseException:
        for channel in arrived.values():
            channel.socket.close()
        raise
    for channel in arrived.values():
        _tell(channel, {})
    return arrived


def ask_for_notice(layout: Layout, seconds: float) -> Any:
    channel, answer = _call(layout, seconds, joins=False)
    channel.socket.close()
    return answer["notice"]


def join_chief(layout: Layout, seconds: float) -> Channel:
    """For any other worker: a connection to the chief, once all have arrived."""
    channel, answer = _call(layout, seconds, joins=True)
    try:
        verdict = channel.receive(time.monotonic() + answer["left"] + 4 * _GREETING_SECONDS)
    except OSError:
        verdict = {"refusal": f"Lost {layout.workers[0]} before all had arrived. Start every worker again."}
    if "refusal" in verdict:
        channel.socket.close()
        raise UserError(verdict["refusal"])
    return channel


def _greet(connection: socket.socket, layout: Layout, arrived: dict[int, Channel], answer: dict) -> None:
    with contextlib.ExitStack() as stack:
        channel = Channel(stack.enter_context(connection))
        hello = channel.receive(time.monotonic() + _GREETING_SECONDS)
        rank = hello["rank"]
        if hello["ports"] != _ports(layout) or rank not in range(1, len(layout.workers)):
            addresses = ", ".join(worker.address for worker in layout.workers)
            refusal = (
                f"The chief's TF_CONFIG has other workers: {addresses}. Give every machine the same cluster."
            )
            return _tell(channel, {"refusal": refusal})
        _tell(channel, answer)
        if not hello["joins"]:
            return
        # Of two processes with one rank, keep the later: it may be the same worker, restarted.
        if earlier := arrived.get(rank):
            refusal = (
                f"Another process joined as {layout.workers[rank]}. Give each its own index in TF_CONFIG."
            )
            _tell(earlier, {"refusal": refusal})
            earlier.socket.close()
        arrived[rank] = channel
        stack.pop_all()


def _call(layout: Layout, seconds: float, joins: bool) -> tuple[Channel, dict[str, Any]]:
    chief, deadline = layout.workers[0], time.monotonic() + seconds
    say(f"Waiting for {chief}.")
    while True:
        try:
            with contextlib.ExitStack() as stack:
                connection = socket.create_connection((chief.host, chief.port), _GREETING_SECONDS)
                channel = Channel(stack.enter_context(connection))
                _tell(channel, {"rank": layout.rank, "ports": _ports(layout), "joins": joins})
                answer = channel.receive(time.monotonic() + 2 * _GREETING_SECONDS)
                if "refusal" in answer:
                    raise UserError(answer["refusal"])
                answer["left"] = float(answer["left"])
                stack.pop_all()
                return channel, answer
        except _NO_ANSWER as error:
            if time.monotonic() >= deadline:
                reason = getattr(error, "strerror", None) or "no greeting"
                raise UserError(
                    f"No word from {chief} within {seconds:g} seconds: {reason}. Start the same command there "
                    "and read its output, check that address, or raise --join_seconds."
                ) from None
        time.sleep(_RETRY_SECONDS)


def _tell(channel: Channel, message: dict[str, Any]) -> None:
    """A far end that is gone shows at the next read."""
    with contextlib.suppress(OSError):
        channel.send(message, time.monotonic() + _GREETING_SECONDS)


def _ports(layout: Layout) -> list[int]:
    """The workers compare only ports, since each machine may know the others by different names."""
    return [worker.port for worker in layout.workers]
