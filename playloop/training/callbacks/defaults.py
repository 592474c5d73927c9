"""Which callbacks a run has, and in what order they are called."""

from collections.abc import Sequence

from playloop.agents.imitation.settings import DemonstrationSettings
from playloop.config.settings import TrainSettings, WatchSettings
from playloop.runs.run_folder import RunFolder
from playloop.stream.settings import TrainStreamSettings
from playloop.system.deadline import Deadline
from playloop.system.environment import say
from playloop.training.callbacks import Callback
from playloop.training.callbacks.charts import Charts
from playloop.training.callbacks.checkpoints import Checkpoints
from playloop.training.callbacks.clips import Clips
from playloop.training.callbacks.curve import Curve
from playloop.training.callbacks.evaluation import Evaluation
from playloop.training.callbacks.profile import Profile
from playloop.training.callbacks.progress import Progress
from playloop.training.callbacks.stopping import StopAtDeadline, StopAtScore, StopAtSteps, StopOnSignal
from playloop.training.callbacks.stream import Stream
from playloop.training.callbacks.take_over import OfferTakeOver
from playloop.training.callbacks.window import Window
from playloop.training.state import Training

_ONLY_IN_TRAIN = ("visualize", "stream", "profile", "project")


def default_callbacks(
    training: Training, folder: RunFolder, deadline: Deadline, users: Sequence[Callback]
) -> list[Callback]:
    """For `train`. The chief alone shows the run and writes its files."""
    config, is_chief = training.config, training.team.is_chief
    settings, watch = config.section(TrainSettings), config.section(WatchSettings)
    stream = config.section(TrainStreamSettings)
    charts_folder = config.summaries_folder / folder.name
    evaluation, charts = Evaluation(watch), Charts(charts_folder, watch)
    callbacks = [
        StopOnSignal(),
        StopAtSteps(training.parts.budget),
        StopAtDeadline(deadline, config.schedules_follow_clock),
        is_chief and watch.visualize and Window(),
        is_chief and stream.stream and Stream(stream, folder, charts_folder),
        config.demonstrations and OfferTakeOver(config.section(DemonstrationSettings)),
        evaluation,
        settings.target_score is not None and StopAtScore(settings, evaluation),
        *users,
        is_chief and watch.profile and Profile(charts_folder),
        # Charts come before checkpoints, so that a killed run has charted all that it saved.
        is_chief and charts,
        is_chief and Curve(folder, charts_folder, deadline),
        Checkpoints(folder, settings, evaluation),
        is_chief and watch.clip_minutes > 0 and Clips(charts, watch.clip_minutes),
        Progress(deadline, charts_folder),
    ]
    return [callback for callback in callbacks if isinstance(callback, Callback)]


def in_memory_callbacks(training: Training, steps: int, users: Sequence[Callback]) -> list[Callback]:
    """For `agent.learn`, which shows nothing and writes nothing."""
    config = training.config
    settings, evaluation = config.section(TrainSettings), Evaluation(config.section(WatchSettings))
    if unused := [name for name in _ONLY_IN_TRAIN if name in config.changed and config.values[name]]:
        say(f"Warning: only playloop.train uses {' and '.join(unused)}. An agent's learn shows nothing.")
    callbacks = [
        StopAtSteps(training.steps + steps),
        StopAtDeadline(Deadline(settings.max_minutes)),
        evaluation,
    ]
    if settings.target_score is not None:
        callbacks.append(StopAtScore(settings, evaluation))
    return [*callbacks, *users]
