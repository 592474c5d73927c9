"""Refuse a sweep before its first trial, rather than hours in."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from playloop.config.flags import as_typed
from playloop.config.resolution import Config
from playloop.config.settings import TrainSettings
from playloop.models.settings import NetworkSettings, architecture_name
from playloop.plugins.contract import Game
from playloop.plugins.errors import UserError, unknown
from playloop.plugins.settings import declared
from playloop.plugins.specs import UNNAMED_METRIC
from playloop.sweep import space as spaces
from playloop.sweep.job import TIMINGS
from playloop.sweep.plan import Plan
from playloop.sweep.space import Point

_MOST_COMBINATIONS = 512
# The numbers of --json that only one of the two gives. An evaluation's `episodes` is a setting, not a result.
_OF_TRAINING = ("steps", "updates", "episodes", "parameters", *TIMINGS)
_OF_EVALUATION = ("std_score", "max_score", "mean_length")


def check(plan: Plan) -> None:
    """First all that the settings alone can tell, and then what takes the game to tell."""
    _check_source_of_metric(plan)
    configs = []
    for point in _samples(plan):
        with _naming(point):
            configs.append((point, plan.config(point)))
            _check_budget_and_batch(configs[-1][1])
    games: dict[str, Game] = {}
    for point, config in configs:
        selected = config.selected
        own = declared(selected.plugin.settings) | declared(selected.backend.settings)
        kind = repr([selected.game, selected.choice, [config.value_of(setting) for setting in own.values()]])
        with _naming(point):
            if kind not in games:
                games.clear()  # One at a time, since they can be large.
                games[kind] = config.build_game(1, evaluation=False)
            _check_against_game(config, games[kind])
            _check_metric(plan, games[kind])


def as_flags(point: Point) -> str:
    """How a point is typed after `playloop train`."""
    entries = ((*dimension.partition("."), as_typed(value)) for dimension, value in point.items())
    return " ".join(f"--{name} {f'{key}=' if key else ''}{text or ','}" for name, _, key, text in entries)


def _samples(plan: Plan) -> Iterator[Point]:
    """The points to check: all combinations of choices and range ends or, if too many, one change at a time."""
    is_grid = plan.settings.method == "grid"
    axes = (
        {name: spaces.values(kind) or () for name, kind in plan.space.items()}
        if is_grid
        else spaces.extremes(plan.space)
    )
    points = list(itertools.islice(spaces.grid(axes), _MOST_COMBINATIONS + 1))
    if len(points) <= _MOST_COMBINATIONS:
        return iter(points)
    return (points[0] | {name: value} for name, values in axes.items() for value in values)


@contextmanager
def _naming(point: Point) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{error} Found in the trial with {as_flags(point)}." if point else error) from None


def _check_source_of_metric(plan: Plan) -> None:
    metric, evaluates = plan.settings.metric, plan.settings.episodes
    if metric in _OF_EVALUATION and not evaluates:
        raise UserError(
            f"The metric {metric} comes from an evaluation. Add episodes = 100 at the top of the file."
        )
    if metric in _OF_TRAINING and evaluates:
        raise UserError(
            f"The metric {metric} comes from training, so an evaluation would be ignored. "
            f"Leave out episodes = {evaluates}."
        )


def _check_budget_and_batch(config: Config) -> None:
    settings = config.section(TrainSettings)
    if not settings.step_budget(1) and not settings.max_minutes:
        raise UserError("A trial would never end. Give total_steps or max_minutes.")
    # With num_devices 0 the count is not known yet. A batch that fails on one device fails on any number.
    devices = settings.num_devices or 1
    n_envs = settings.num_envs_per_device * devices if settings.num_envs_per_device else settings.n_envs
    learning = config.section(config.selected.agent.settings)
    learning.check_batch(n_envs, devices, recurrent=config.section(NetworkSettings).memory != "none")


def _check_against_game(config: Config, game: Game) -> None:
    spec = game.spec.reweighted(config.section(TrainSettings).reward_weights)
    network = architecture_name(spec, config.section(NetworkSettings))
    config.refuse_ignored(network=network)
    learning = config.section(config.selected.agent.settings)
    learning.check_spec(spec)


def _check_metric(plan: Plan, game: Game) -> None:
    metric, declared_metrics = plan.settings.metric, game.spec.metrics
    if any(name.startswith(UNNAMED_METRIC) for name in declared_metrics):
        return
    with np.errstate(all="ignore"):
        summary = game.summarise({name: np.array([0.0, 1.0]) for name in declared_metrics})
    known = dict.fromkeys(("mean_score", *_OF_TRAINING, *_OF_EVALUATION, *summary, *declared_metrics))
    # The rows of ROW/metric depend on the episodes played.
    if metric not in known and metric.rpartition("/")[2] not in summary:
        raise unknown("metric", metric, known)
