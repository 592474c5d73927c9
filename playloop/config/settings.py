"""The settings of the commands. Games, networks and agents declare their own beside their code."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from playloop.plugins.errors import UserError
from playloop.plugins.settings import setting

_MOST_GAMES = 2**20
_MOST_SEEDS = 1000
_LONGEST_EPISODE = 10**9  # Games count their steps in 32 bits.


def _once(default: Any, help: str, **rules: Any) -> Any:
    """A setting of this command alone, which a run that continues does not inherit."""
    return setting(default, help, remembered=False, **rules)


@dataclass(frozen=True)
class OutputSettings:
    """Output"""

    output_dir: str = _once("_files", "Runs live in its models/ and summaries/ folders.")
    json: bool = _once(False, "End standard output with one line of JSON.")


@dataclass(frozen=True)
class PlaySettings:
    """What is played"""

    game: str | None = setting(None, "A game's name, gym:ID, or your own FILE.py or FILE.toml.", fixed=True)
    map_name: str | None = setting(None, "Which of the game's maps.", aliases=("env_name",), fixed=True)
    backend: str | None = setting(None, "How to run it, such as sim, window or real.", fixed=True)
    preset: Literal["fast", "reference"] = setting(
        "fast", "fast learns in minutes; reference is the published system.", fixed=True
    )
    seed: int = setting(
        0, "Seeds the games, the first weights and all sampling.", at_least=0, at_most=2**31 - 1, fixed=True
    )
    config: str | None = _once(None, "A TOML file of settings. Flags override it.")


@dataclass(frozen=True)
class RunSettings:
    """Which run"""

    model_name: str | None = _once(None, "The run's name.", aliases=("run_name",))
    checkpoint_path: str | None = _once(None, "Another folder in place of OUTPUT_DIR/models.")


@dataclass(frozen=True)
class TrainSettings:
    """Training"""

    agent_mode: str | None = setting(
        None, "The learning algorithm: a2c, ppo, dqn, drqn, clone, or your module:factory.", fixed=True
    )
    if_output_exists: Literal["fail", "overwrite", "continue"] = _once("fail", "If the run's name is taken.")
    init_from: str | None = _once(
        None, "Start a new run from the weights of this run or file, or 'pretrained'."
    )
    machine: str | None = _once(None, "A label added to the run's name.")

    n_envs: int = setting(
        16,
        "Games played at once.",
        at_least=1,
        at_most=_MOST_GAMES,
        group="games",
        aliases=("num_train_envs",),
    )
    num_envs_per_device: int | None = setting(
        None, "Games played at once on each device.", at_least=1, at_most=_MOST_GAMES, group="games"
    )
    total_steps: int | None = setting(
        1_000_000,
        "Stop after the rollout that reaches this many steps in all; none never stops.",
        at_least=1,
        group="budget",
        aliases=("num_env_steps", "total_timesteps"),
    )
    num_updates: int | None = setting(None, "The budget, in updates.", at_least=1, group="budget")
    K_batches: int | None = setting(
        None, "The budget, in thousands of updates; -1 or 0 never stops.", at_least=-1, group="budget"
    )
    max_minutes: float | None = _once(None, "Also stop after this long, compilation included.", above=0)
    target_score: float | None = setting(None, "Also stop once the mean score reaches this.")
    target_episodes: int = setting(
        100,
        "Episodes in that mean; at least as many as --n_envs are taken.",
        at_least=1,
        at_most=1_000_000,
        needs="target_score!=None",
    )
    reward_weights: dict[str, float] = setting({}, "Other weights for the game's named reward terms.")

    num_devices: int = setting(
        0, "GPUs to use on each machine, 0 for all; without any, logical CPUs.", at_least=0, at_most=64
    )
    join_seconds: float = _once(
        300.0, "With TF_CONFIG, wait this long for every worker to start.", above=0, at_most=604_800
    )
    silence_seconds: float = _once(
        60.0, "With TF_CONFIG, stop once a worker has been silent this long.", at_least=1, at_most=86_400
    )
    precision: Literal["auto", "float32", "bfloat16"] = setting(
        "auto", "Of the network's hidden layers. auto takes what measures faster."
    )
    xla: Literal["auto", "on", "off"] = setting(
        "auto", "Compile the network. auto takes what measures faster."
    )

    checkpoint_seconds: float | None = setting(60.0, "Save this often. A run also saves at its end.", above=0)
    checkpoint_interval: int | None = setting(None, "Also save every this many updates.", at_least=1)
    checkpoint_save_interval: int = setting(
        0, "Also save at every this many evaluations; 0 for none.", at_least=0, needs="eval_freq"
    )
    max_number_of_checkpoints: int = setting(3, "Keep this many of the latest, besides the best.", at_least=1)

    def step_budget(self, steps_per_update: int) -> int | None:
        """The budget in steps, whichever way it was given."""
        if self.num_updates:
            return self.num_updates * steps_per_update
        if self.K_batches is not None:
            return 1000 * self.K_batches * steps_per_update if self.K_batches > 0 else None
        return self.total_steps


@dataclass(frozen=True)
class WatchSettings:
    """Watching a run"""

    summary_path: str | None = _once(None, "Another folder in place of OUTPUT_DIR/summaries.")
    scalar_summary_freq: int = setting(
        1, "Rollouts between points on the charts.", at_least=1, aliases=("log_train_interval",)
    )
    all_summary_freq: int = setting(50, "Rollouts between histograms.", at_least=1)
    clip_minutes: float = setting(
        5.0, "Minutes between clips of play in TensorBoard; 0 for none.", at_least=0
    )
    visualize: bool = _once(False, "Watch the agent play in a window.")
    profile: bool = _once(False, "Trace a few rollouts and updates for TensorBoard's Profile tab.")
    project: str | None = _once(None, "Also send the charts to this Weights & Biases project.")
    group: str | None = _once(None, "The run's group in that project.", needs="project")

    eval_freq: int | None = setting(
        None, "Evaluate on fixed levels every this many updates.", at_least=1, aliases=("log_eval_interval",)
    )
    n_eval_levels: int = setting(
        16, "How many such levels.", at_least=1, at_most=4096, needs="eval_freq", aliases=("eval_episodes",)
    )
    eval_num_attempts: int = setting(
        1, "Episodes on each of them.", at_least=1, at_most=256, needs="eval_freq"
    )
    num_eval_steps: int = setting(
        2048,
        "Cut those episodes at this length.",
        at_least=1,
        at_most=_LONGEST_EPISODE,
        needs="eval_freq",
        aliases=("num_rollouts_eval",),
    )


@dataclass(frozen=True)
class SeedSettings:
    """Several seeds"""

    seeds: tuple[str, ...] | None = setting(
        None, "Train once for each of these, such as 0-9 or 1,5,7, as the runs NAME-seedN.", remembered=False
    )

    def __post_init__(self) -> None:
        if self.seeds is not None:
            parse_seeds(self.seeds)


def parse_seeds(items: tuple[str, ...]) -> list[int]:
    """The seeds that numbers and inclusive ranges name, in that order."""
    seeds: list[int] = []
    for item in items or ("",):
        found = re.fullmatch(r"(\d{1,10})(?:\s*(?:-|\u2013|\.\.)\s*(\d{1,10}))?", item)
        first, last = (int(found[1]), int(found[2] or found[1])) if found else (0, -1)
        if not first <= last < 2**31:
            raise UserError(
                f"--seeds takes whole numbers from 0 to {2**31 - 1:,} and rising ranges, such as 0-4,7, not {item!r}."
            )
        if len(seeds) + last - first >= _MOST_SEEDS:
            raise UserError(f"--seeds names over {_MOST_SEEDS:,} runs. Name fewer.")
        seeds += range(first, last + 1)
    if repeated := [seed for seed in seeds if seeds.count(seed) > 1]:
        raise UserError(f"--seeds names {repeated[0]} twice. Name each seed once.")
    return seeds


@dataclass(frozen=True)
class PlayerSettings:
    """Who plays"""

    pretrained: bool = setting(False, "Use the weights shipped for this map.")
    policy: Literal["network", "random", "scripted"] = setting("network", "random and scripted need no run.")
    checkpoint: str = setting(
        "latest", "Which of the run's: latest, best, or a step count.", group="checkpoint"
    )
    checkpoint_to_eval: int | None = setting(
        None,
        "The checkpoint saved at this evaluation, from 0; -1 is the latest.",
        at_least=-1,
        group="checkpoint",
    )
    checkpoint_directory: str | None = setting(
        None, "A run's folder or a checkpoint file, in place of a name."
    )
    agent_mode: str | None = setting(
        None, "The run's agent. Name one of your own to trust its code.", needs="policy=network"
    )
    deterministic: bool = setting(False, "Take the likeliest action, not a sample.", needs="policy=network")


@dataclass(frozen=True)
class EvalSettings:
    """Evaluation"""

    episodes: int | None = setting(
        None,
        "Episodes to play: 100, or one for each of --n_envs.",
        at_least=1,
        at_most=1_000_000,
        group="count",
    )
    n_eval_levels: int | None = setting(
        None,
        "Play this many of training's fixed levels, and write results.npz.",
        at_least=1,
        at_most=4096,
        group="count",
    )
    eval_num_attempts: int = setting(
        1, "Episodes on each level.", at_least=1, at_most=256, needs="n_eval_levels"
    )
    n_envs: int | None = setting(
        None, "Games played at once.", at_least=1, at_most=4096, needs="n_eval_levels=None"
    )
    num_eval_steps: int = setting(
        100_000, "Cut an episode that lasts this long.", at_least=1, at_most=_LONGEST_EPISODE
    )
    plan: str | None = setting(None, "Write the first game's first episode to this JSON file, step by step.")
    visualize: bool = setting(False, "Watch the first game in a window.")


@dataclass(frozen=True)
class RecordSettings:
    """Recording"""

    out_path: str | None = setting(None, "The .gif or .mp4 file to write.", aliases=("out", "output"))
    n_steps: int | None = setting(
        None, "Steps to record; by default one episode.", at_least=1, at_most=100_000
    )
    n_envs_x: int = setting(1, "Games across.", at_least=1, at_most=16)
    n_envs_y: int = setting(1, "Games down.", at_least=1, at_most=16)


@dataclass(frozen=True)
class DoctorSettings:
    """Speeds"""

    speeds: bool = setting(False, "Also train each agent for a few seconds, and print its speed.")
    game: str | None = setting(None, "The game for that, in place of the default.", needs="speeds")
    map_name: str | None = setting(None, "Which of its maps.", needs="speeds")


@dataclass(frozen=True)
class ListSettings:
    """Where the runs are"""

    checkpoint_path: str | None = _once(None, "Another folder in place of OUTPUT_DIR/models.")


@dataclass(frozen=True)
class PlotSettings(ListSettings):
    """Plotting"""

    summary_path: str | None = _once(None, "Another folder in place of OUTPUT_DIR/summaries.")
    runs: tuple[str, ...] = setting(
        (), "Runs' names or folders, a name given to --seeds, or patterns such as 'lr-*'."
    )
    out_path: str | None = setting(
        None,
        "The .png, .svg or .pdf file to write; by default OUTPUT_DIR/curves.png.",
        aliases=("out", "output", "o"),
    )
    x_axis: Literal["steps", "episodes", "seconds"] = setting("steps", "What the score is drawn against.")
