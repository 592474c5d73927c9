"""`playloop capture --report`: play a finished game file at random, just as training would, and say what happened."""

import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from playloop.authoring.capture.editing import game_flag
from playloop.authoring.capture.pictures import Result, Shot, save_sheet
from playloop.authoring.capture.settings import CaptureSettings
from playloop.plugins.contract import Step
from playloop.plugins.screen import ScreenGame
from playloop.plugins.screen.runtime.bridge import ScreenGames

_SHOTS_OF_A_KIND = 3
_LEAST_READABLE = 0.9
_ROUNDING = 0.01  # A step's score is a float32.


@dataclass
class Tally:
    """What one window's steps have shown so far."""

    steps: int = 0
    readable: int = 0
    unreadable: Counter[str] = field(default_factory=Counter)  # Steps, by reader.
    payments: Counter[str] = field(default_factory=Counter)
    paid: dict[str, float] = field(default_factory=dict)
    endings: Counter[str] = field(default_factory=Counter)
    scores: list[float] = field(default_factory=list)
    cut: int = 0  # Episodes that were lost, and would not be counted.
    recounts: int = 0  # Steps that scored points which the episode had already scored.
    shots: list[Shot] = field(default_factory=list)
    _score: float = 0.0
    _highest: float = -np.inf  # In this episode, of the reading whose rise is the score.
    _shot_kinds: Counter[str] = field(default_factory=Counter)

    def add(self, step: Step, games: ScreenGames) -> None:
        spec, is_over = games.spec, step.terminated[0] or step.truncated[0]
        self.steps += 1
        self.readable += bool(step.valid[0])
        self._score += float(step.score[0])
        for (name, term), amount in zip(spec.terms.items(), step.terms[0], strict=True):
            if amount:
                self.payments[name] += 1
                self.paid[name] = self.paid.get(name, 0.0) + term.weight * float(amount)
                if self.payments[name] == 1:
                    self.shoot(f"first reward {name}", games.draw_last(0))
        if not (step.valid[0] or is_over):
            self.unreadable.update(name for name, value in games.readings(0).items() if value is None)
            if (self.steps - self.readable) % 10 == 1:  # Neighbouring frames would look alike.
                self.shoot("unreadable", games.draw_last(0))
        if is_over:
            self._end_episode(step, games)
        elif step.valid[0]:
            self._check_rise(step, games)

    def _check_rise(self, step: Step, games: ScreenGames) -> None:
        """A score that is the rise of a reading grows whenever that reading dips and comes back."""
        words = (games.game.rules.score or "").split()
        if (
            len(words) == 3
            and words[0].lower() == "rise"
            and (now := games.readings(0)[words[2]]) is not None
        ):
            if step.score[0] and now - step.score[0] < self._highest - _ROUNDING:
                self.recounts += 1
            elif now < self._highest:
                self.shoot(f"{words[2]} fell", games.draw_last(0))
            self._highest = max(self._highest, now)

    def _end_episode(self, step: Step, games: ScreenGames) -> None:
        if step.valid[0]:
            metrics = dict(zip(games.spec.metrics, step.metrics[0], strict=True))
            named = (name for name in games.game.rules.endings if metrics.get(f"{name}_rate") == 1)
            ending = next(named, "exit" if step.terminated[0] else "max_steps")
            self.endings[ending] += 1
            self.scores.append(self._score)
            self.shoot(f"ending {ending}", games.draw_last(0))
        else:
            self.cut += 1
            self.shoot("episode cut", games.draw_last(0))
        self._score, self._highest = 0.0, -np.inf
        self.shoot("episode's start", games.draw(0))

    def shoot(self, note: str, frame: np.ndarray | None) -> None:
        self._shot_kinds[note] += 1
        if frame is not None and self._shot_kinds[note] <= _SHOTS_OF_A_KIND:
            self.shots.append((note, frame))


def report(settings: CaptureSettings, game: ScreenGame, folder: Path) -> Result:
    tally, random = Tally(), np.random.default_rng()
    with closing(ScreenGames(game, 1, settings.screen(), seed=int(random.integers(2**31)))) as games:
        print(
            f"Playing {settings.episodes} episodes at random, for up to {settings.seconds:g} seconds.",
            flush=True,
        )
        games.start()
        tally.shoot("episode's start", games.draw(0))
        began = time.monotonic()
        while (
            len(tally.scores) + tally.cut < settings.episodes and time.monotonic() < began + settings.seconds
        ):
            tally.add(
                games.step(
                    {name: np.array([head.random_choice(random)]) for name, head in game.heads.items()}
                ),
                games,
            )
        seconds, counts = time.monotonic() - began, games.timing()
        tally.shoot("the last frame", games.draw(0))
    result: Result = {
        "steps": tally.steps,
        "readable": tally.readable / max(tally.steps, 1),
        "unreadable": dict(tally.unreadable),
        "rewards": {
            name: {"times": tally.payments[name], "total": tally.paid.get(name, 0.0)}
            for name in game.rules.rewards
        },
        "endings": dict(tally.endings),
        "cut_episodes": tally.cut,
        "scores": tally.scores,
        "recounts": tally.recounts,
        "restarts": 1 + len(tally.scores) + tally.cut,
        "failed_restarts": counts["failed_restarts"],
        "launches": counts["launches"],
        "clock": "real" if games.real_time else "stepped",
        "speed": tally.steps / game.decisions_per_second / seconds,
        "sheet": save_sheet(game, tally.shots, folder / "report.png"),
    }
    result["problems"] = _problems(result, game)
    print(*_lines(result), *(f"Check: {problem}" for problem in result["problems"]), sep="\n")
    if not result["problems"]:
        print(
            f"Nothing looks wrong. Next: playloop {game_flag(str(settings.game))}"
            + " --headless" * settings.headless
        )
    return result


def _lines(result: Result) -> list[str]:
    def listed(counts: dict[str, int]) -> str:
        return f" ({', '.join(f'{name} {count:,}' for name, count in counts.items())})" if counts else ""

    rewards = [
        f"{name} {each['times']:,} times, {each['total']:+.4g} in all"
        for name, each in result["rewards"].items()
    ]
    unreadable = {f"{name} unreadable": count for name, count in result["unreadable"].items()}
    rows = {
        "Readable": f"{result['readable']:.1%} of {result['steps']:,} frames{listed(unreadable)}",
        "Rewards": "; ".join(rewards),
        "Episodes": f"{len(result['scores'])} ended{listed(result['endings'])}, {result['cut_episodes']} cut",
        "Scores": ", ".join(f"{score:g}" for score in result["scores"]) or "none",
        "Restarts": f"{result['restarts']} worked, {result['failed_restarts']} failed; launches: {result['launches']}",
        "Clock": f"{result['clock']}, {result['speed']:.1f} game seconds a second in one window",
        "Frames": result["sheet"],
    }
    return [f"{name:10}{text}" for name, text in rows.items()]


def _problems(result: Result, game: ScreenGame) -> list[str]:
    stalls = [
        name
        for name, ending in game.rules.endings.items()
        if any(" unchanged" in each for each in ending.when)
    ]
    stalled = sum(result["endings"].get(name, 0) for name in stalls)
    checks = {
        "Many frames are unreadable, and training leaves those out. See them on the sheet: the box may be too "
        "small, a glyph may be missing, or they may show a game over that needs an ending.": (
            result["readable"] < _LEAST_READABLE
        ),
        "No reward was paid, so there is nothing to learn from. Check that the keys work and the readings change.": (
            not any(each["times"] for each in result["rewards"].values())
        ),
        "No episode ended. Allow more --seconds, or if the last frame shows a game over, add an --ending.": (
            not result["scores"]
        ),
        "Most episodes ended only when nothing had changed for a while, which wastes steps. If their last frames "
        "show a game over, add an --ending for it.": stalled > len(result["scores"]) / 2,
        "Episodes were cut, and would be left out of the score. The warnings above say why.": result[
            "cut_episodes"
        ],
        "The score's reading fell during play, and its way back was counted again. If something hides a digit, or the "
        'game takes points away, write "change of" for "rise of". If a new game began, add an ending.': (
            result["recounts"]
        ),
        "Restarts failed. Correct restart.steps, or set relaunch = true.": result["failed_restarts"],
    }
    return [problem for problem, applies in checks.items() if applies]
