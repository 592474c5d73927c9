"""The settings of learning from demonstrations. Reading them loads no TensorFlow."""

from dataclasses import dataclass

from playloop.plugins.errors import UserError
from playloop.plugins.settings import declared, setting
from playloop.plugins.specs import Categorical, GameSpec, Head

CLONING_RATE, CLONING_STEPS = 2e-3, 2_000_000
# A large recording uses up the budget, and its clone is precise only if the steps have shrunk by then.
FINAL_CLONING_SHARE = 0.02


def is_pointer(head: Head) -> bool:
    """Whether the head puts the mouse in one of some cells, as a game file's pointers do."""
    return isinstance(head, Categorical) and head.cells is not None


@dataclass(frozen=True, kw_only=True)
class DemonstrationSettings:
    """For any agent that can learn from recorded play."""

    demonstrations: str | None = setting(
        None, "Learn from this recording of `playloop demonstrate`, or this Minari dataset.", is_path=True
    )
    # Half of a person's reaction time. A clone that acts too early does worse than one that acts too late.
    reaction_seconds: float = setting(
        0.1,
        "In real-time play by a person, pair each view with the action taken this much later.",
        at_least=0,
        at_most=5,
        needs="demonstrations",
    )
    take_over_key: str | None = setting(
        "f8",
        "Takes a window on the desktop from the agent, and hands it back. Your steps join the demonstrations.",
        needs="demonstrations agent_mode!=clone",
    )


@dataclass(frozen=True, kw_only=True)
class CloningSettings(DemonstrationSettings):
    """How a policy is fitted to the demonstrations."""

    clone_batch_size: int = setting(
        256, "Recorded steps in one gradient step.", at_least=1, at_most=2**20, needs="demonstrations"
    )
    clone_sequence_length: int = setting(
        32,
        "Steps in a row that the gradient follows through memory.",
        at_least=1,
        needs="demonstrations memory",
    )
    held_out_share: float = setting(
        0.1, "Share of the episodes kept to judge the clone by.", above=0, at_most=0.5, needs="demonstrations"
    )
    clone_patience: int = setting(
        5,
        "Stop cloning after this many checks without a better held-out loss.",
        at_least=1,
        needs="demonstrations",
    )
    change_weight: float = setting(
        3.0,
        "How much more a step counts if the player changed action on it. A pointer with cells does not use it.",
        at_least=1,
        needs="demonstrations",
    )
    hide_previous_action: bool = setting(
        True,
        "While cloning, hide the previous action, also where a picture shows the pointer, so that it is not copied.",
        needs="demonstrations",
    )
    pointer_temperature: float = setting(
        0.25,
        "How widely a clone's pointer strays from its likeliest cell. At 1 it strays as far as it is unsure.",
        above=0,
        at_most=1,
        needs="demonstrations",
    )

    def check_cloned_heads(self, spec: GameSpec) -> None:
        """Refuse a setting that none of this game's heads uses."""
        pointers = [is_pointer(head) for head in spec.heads.values()]
        for name, is_used, reason in (
            ("pointer_temperature", any(pointers), "this game has no pointer with cells"),
            ("change_weight", not all(pointers), "this game has only pointers"),
        ):
            if not is_used and getattr(self, name) != declared(CloningSettings)[name].default:
                raise UserError(f"--{name} would be ignored: {reason}. Leave it out.")

    def minibatch_shape(self, recurrent: bool, replicas: int) -> tuple[int, int]:
        """Steps in a row, and how many such sequences lie side by side. Each replica gets equally many."""
        length = min(self.clone_sequence_length, self.clone_batch_size) if recurrent else 1
        return length, replicas * max(1, self.clone_batch_size // (length * replicas))


@dataclass(frozen=True, kw_only=True)
class FineTuningSettings(CloningSettings):
    """How an on-policy agent clones the demonstrations, and then improves on the clone."""

    clone_steps: int = setting(
        CLONING_STEPS,
        "Clone from at most this many recorded steps; 0 takes the weights of --init_from as the clone.",
        at_least=0,
        needs="demonstrations",
    )
    clone_learning_rate: float = setting(
        CLONING_RATE, "The step size while cloning.", above=0, needs="demonstrations clone_steps"
    )
    critic_warm_up: int | None = setting(
        None,
        "Updates in which only the critic learns; by default enough for an episode, from 10 to 60.",
        at_least=0,
        needs="demonstrations",
    )
    fine_tuning_rate_share: float = setting(
        0.25,
        "After that, the step size rises from 0 to this share of --learning_rate.",
        above=0,
        at_most=1,
        needs="demonstrations",
    )
    clone_pull: float = setting(
        1.0, "First weight of the loss KL(clone, policy).", at_least=0, needs="demonstrations"
    )
    clone_pull_half_life: float = setting(
        100.0, "Updates over which that weight halves.", above=0, needs="demonstrations"
    )
