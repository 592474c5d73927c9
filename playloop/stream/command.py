"""The stream command: show a run, shipped weights, or random or scripted play until told to stop."""

import contextlib
import re
from typing import Any

from playloop.agents.actor import Actor
from playloop.config.resolution import Config
from playloop.play.players import chosen_player, on_host
from playloop.stream.decisions import Predictor
from playloop.stream.following import Follower, wait_for_first_checkpoint
from playloop.stream.live import Live
from playloop.stream.scoreboard import Scoreboard
from playloop.stream.settings import StreamSettings
from playloop.stream.watching import Speedometer, watch
from playloop.system.deadline import Deadline
from playloop.system.environment import say
from playloop.system.progress import ProgressBar

_MOST_PICTURES = 30  # A second.


def stream(config: Config) -> dict[str, Any]:
    settings, choice = config.section(StreamSettings), config.selected.choice
    deadline = Deadline(settings.max_minutes)
    games = on_host(config.build_game(1, evaluation=True, pictures=True), 1, config.seed)
    board = Scoreboard(games.spec)
    live = Live(config, games, board, _MOST_PICTURES)
    wait_for_first_checkpoint(config, deadline)
    follower = Follower(config, games.spec)
    player, live.player = chosen_player(config, games)
    say(f"Streaming {live.player}: {config.title}. Ctrl-C stops it.")

    with contextlib.ExitStack() as stack:
        stack.enter_context(live.opened(settings))
        stack.callback(games.close)
        if isinstance(player, Actor):
            live.predictor = Predictor(player.policy)
            stack.enter_context(follower.following())
        bar, speedometer = stack.enter_context(ProgressBar()), Speedometer()
        # A game may wait a long time for its window, so Ctrl-C interrupts it and does not wait for a step.
        stack.enter_context(contextlib.suppress(KeyboardInterrupt))
        for turn in watch(games, player, live):
            steps = int(turn.outcomes.valid[0])
            live.count(steps, turn.finished, speedometer(steps))
            bar.show(f"{board.steps:,} steps | {board.episodes:,} episodes", deadline.share)
            if deadline.has_passed:
                break
            if isinstance(player, Actor) and (trained := follower.update(player.policy)):
                live.player = re.sub(r"[\d,]+(?= steps, \w+ actions$)", f"{trained:,}", live.player)

    score = "" if board.mean_score is None else f", a recent mean score of {board.mean_score:.2f}"
    print(
        f"Streamed {board.steps:,} steps, {board.episodes:,} episodes{score}. {config.title_with(games.facts())}."
    )
    return {
        "game": config.selected.plugin.name,
        "map_name": choice.map_name,
        "backend": choice.backend,
        "player": live.player,
        "steps": board.steps,
        "episodes": board.episodes,
        "mean_score": board.mean_score,
        "seconds": deadline.seconds,
        "stopped": "max_minutes" if deadline.has_passed else "signal",
        "page": live.fact("page", "url"),
        "vod": live.fact("vod", "path"),
    }
