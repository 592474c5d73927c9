"""The settings of learning from demonstrations. Reading them loads no TensorFlow."""

from dataclasses import dataclass

from playloop.plugins.settings import setting


@dataclass(frozen=True)
class DemonstrationSettings:
    """For any agent that can learn from recorded play."""

    demonstrations: str | None = setting(
        None, "Learn from this recording of `playloop demonstrate`, or this Minari dataset.", is_path=True
    )
    reaction_seconds: float = setting(
        0.2,
        "In real-time play by a person, pair each view with the action taken this much later.",
        at_least=0,
        at_most=5,
        needs="demonstrations",
    )
