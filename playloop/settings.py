"""The settings of the commands. Games, networks and agents declare their own beside their code."""

from dataclasses import dataclass
from typing import Literal

from playloop.plugins.settings import setting


@dataclass(frozen=True)
class PlaySettings:
    """What is played."""

    game: str | None = setting(None, "A game's name, or your own FILE.py or FILE.toml.", fixed=True)
    map_name: str | None = setting(None, "Which of the game's maps.", aliases=("env_name",), fixed=True)
    backend: str | None = setting(None, "How to run it, such as sim, window or real.", fixed=True)
    preset: Literal["fast", "reference"] = setting(
        "fast", "fast learns in minutes; reference is the published system.", fixed=True
    )
    seed: int = setting(
        0, "Seeds the games, the first weights and all sampling.", at_least=0, at_most=2**31 - 1
    )


@dataclass(frozen=True)
class FolderSettings:
    """Where a run lives."""

    model_name: str | None = setting(None, "The run's name.", aliases=("run_name",))
    output_dir: str = setting("_files", "Runs live in its models/ and summaries/ folders.")
    checkpoint_path: str | None = setting(None, "Another folder in place of OUTPUT_DIR/models.")
    json: bool = setting(False, "End standard output with one line of JSON.")


@dataclass(frozen=True)
class TrainSettings:
    agent_mode: str | None = setting(None, "The learning algorithm: a2c or ppo.", fixed=True)
    config: str | None = setting(None, "A TOML file of settings. Flags override it.")
    if_output_exists: Literal["fail", "overwrite", "continue"] = setting(
        "fail", "What to do when the run's name is taken."
    )
    init_from: str | None = setting(None, "Start from the weights of this run or file, or of 'pretrained'.")
    summary_path: str | None = setting(None, "Another folder in place of OUTPUT_DIR/summaries.")

    n_envs: int = setting(
        16, "Games played at once, over all devices.", at_least=1, aliases=("num_train_envs",)
    )
    total_steps: int | None = setting(
        1_000_000,
        "Stop at this many steps in all; none never stops.",
        at_least=1,
        group="budget",
        aliases=("num_env_steps", "total_timesteps"),
    )
    num_updates: int | None = setting(None, "The budget, in updates.", at_least=1, group="budget")
    K_batches: int | None = setting(
        None, "The budget, in thousands of updates; -1 never stops.", at_least=-1, group="budget"
    )
    max_minutes: float | None = setting(None, "Also stop after this long, compilation included.", above=0)
    reward_weights: dict[str, float] = setting({}, "Other weights for the game's named reward terms.")

    num_devices: int = setting(
        0, "GPUs to train on, 0 for all; without any, logical CPUs.", at_least=0, at_most=64
    )
    precision: Literal["auto", "float32", "bfloat16"] = setting(
        "auto", "Of the network's hidden layers. auto takes what measures faster."
    )
    xla: Literal["auto", "on", "off"] = setting(
        "auto", "Compile the network. auto takes what measures faster."
    )

    checkpoint_seconds: float = setting(60.0, "Save this often.", above=0)
    checkpoint_interval: int | None = setting(None, "Also save every this many updates.", at_least=1)
    max_number_of_checkpoints: int = setting(3, "Keep this many of the latest, besides the best.", at_least=1)
    scalar_summary_freq: int = setting(1, "Updates between points on the charts.", at_least=1)
    all_summary_freq: int = setting(50, "Updates between histograms.", at_least=1)
    clip_minutes: float = setting(
        5.0, "Minutes between clips of play in TensorBoard; 0 for none.", at_least=0
    )
    visualize: bool = setting(False, "Watch the agent play in a window.")


@dataclass(frozen=True)
class PlayerSettings:
    """Who plays, in eval and record."""

    pretrained: bool = setting(False, "Use the weights shipped for this map.")
    policy: Literal["network", "random", "scripted"] = setting("network", "Play without a network.")
    checkpoint: str = setting("latest", "Which of the run's checkpoints: latest, best, or its step count.")
    deterministic: bool = setting(False, "Take the likeliest action instead of sampling.")


@dataclass(frozen=True)
class EvalSettings:
    episodes: int = setting(100, "Episodes to play.", at_least=1, at_most=1_000_000)
    n_envs: int | None = setting(None, "Games played at once.", at_least=1, at_most=100_000)
    max_episode_steps: int = setting(100_000, "Cut an episode that lasts this long.", at_least=1)
    visualize: bool = setting(False, "Watch the first game in a window.")


@dataclass(frozen=True)
class RecordSettings:
    out_path: str | None = setting(None, "The .gif or .mp4 file to write.", aliases=("out", "output"))
    n_steps: int | None = setting(
        None, "Steps to record; by default one episode.", at_least=1, aliases=("steps",)
    )
    n_envs_x: int = setting(1, "Games across.", at_least=1, at_most=16)
    n_envs_y: int = setting(1, "Games down.", at_least=1, at_most=16)
