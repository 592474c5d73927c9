"""Score the agent on fixed levels, apart from the games that it trains on."""

from playloop.agents.actor import Actor
from playloop.config.settings import WatchSettings
from playloop.play.episodes import Episodes
from playloop.play.players import FIXED_LEVELS_SEED, on_host, play, play_episodes
from playloop.plugins.contract import HostGames
from playloop.training.callbacks import Callback
from playloop.training.state import Training


class Evaluation(Callback):
    """Evaluates every --eval_freq updates, and charts the result."""

    def __init__(self, settings: WatchSettings) -> None:
        self._settings = settings
        self._playing: tuple[HostGames, Actor] | None = None
        self._steps, self._score = -1, 0.0  # Of the latest periodic evaluation.

    @property
    def is_periodic(self) -> bool:
        return self._settings.eval_freq is not None

    def on_rollout(self, training: Training) -> None:
        every = self._settings.eval_freq
        if every and training.team.is_chief and training.report.ends_update and training.updates % every == 0:
            episodes, backend = self.play(training), training.config.selected.choice.backend
            self._steps, self._score = training.steps, float(episodes.score.mean())
            scalars = {f"score/{backend}": self._score, "length": episodes.length.mean()}
            for tag, value in (scalars | episodes.summary(self._game(training)[0])).items():
                training.chart(f"eval/{tag}", value)
            training.tracker.counters.evaluations += 1

    def score_at(self, steps: int) -> float | None:
        """The mean score of the latest periodic evaluation, if it was made at this count of steps."""
        return self._score if steps == self._steps else None

    def play(self, training: Training) -> Episodes:
        """One episode for each attempt at each level."""
        games, actor = self._game(training)
        episodes = play_episodes(games, play(games, actor), games.count)
        training.tracker.start_clock()
        return episodes

    def _game(self, training: Training) -> tuple[HostGames, Actor]:
        if self._playing is None:
            attempts = self._settings.eval_num_attempts
            count = self._settings.n_eval_levels * attempts
            game = training.config.build_game(count, evaluation=True)
            games = on_host(game, count, FIXED_LEVELS_SEED, attempts, self._settings.num_eval_steps)
            self._playing = games, Actor(training.parts.policy, count, FIXED_LEVELS_SEED)
        return self._playing
