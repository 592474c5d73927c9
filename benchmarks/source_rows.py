"""The rows of the table in docs/results.md: what each source reports, and the commands that answer it."""

from typing import NamedTuple


class Row(NamedTuple):
    """One figure. It is the mean over `seeds` of the `metric` that `playloop eval` gives for the last weights."""

    key: str
    task: str
    source: str
    train: str
    evaluate: str
    aids: str = "None"
    metric: str = "mean_score"
    seeds: tuple[int, ...] = (0, 1)
    demonstrate: str = ""  # If given, training learns from the recording that this makes.
    also: tuple[str, ...] = ()  # Further metrics, shown beside the figure.


def _budget(steps: int) -> str:
    return f"--total_steps {steps} --schedule_steps {steps}"


def _minigame(name: str, agent: str, source: str, episodes: int, flags: str = "") -> Row:
    return Row(
        f"{name}-{agent}",
        f"{name}, {agent.upper()}",
        source,
        f"--map_name {name} --agent_mode {agent} {flags}".strip(),
        f"--episodes {episodes}",
    )


def _taught(name: str, source: str, episodes: int, clone_steps: int, shaping: str) -> Row:
    """PPO on the raw score, from a clone of the map's scripted player."""
    weights = ",".join(["score=1", *(f"{term}=0" for term in shaping.split())])
    flags = (
        f"--network attention --condition_arguments --clone_batch_size 64 --clone_steps {clone_steps} "
        f"--reward_weights {weights} --normalize_returns --discount 0.995 --gae_lambda 0.95 --n_envs 16 "
        f"--n_steps_per_batch 128 --learning_rate 5e-4 {_budget(122_880)}"
    )
    return _minigame(name, "ppo", source, 32, flags)._replace(
        aids="Scripted demonstrations",
        demonstrate=f"--map_name {name} --policy scripted --slips 0.03 --episodes {episodes}",
    )


def _fight(key: str, task: str, evaluate: str) -> Row:
    return Row(f"isaac-{key}", f"Bogwick, {task}: share won", "", "--game isaac", evaluate, metric="win_rate")


def _craftax(key: str, task: str, source: str, flags: str, aids: str) -> Row:
    train = f"--game craftax {flags}".strip()
    return Row(f"craftax-{key}", f"Craftax-Classic, {task}", source, train, "--episodes 200", aids)


def _terra(vehicle: str, maps: str, completion: float, path: float, workspace: float, coverage: float) -> Row:
    """The source's network, observation and rewards, with an optimiser that suits a small budget."""
    return Row(
        f"terra-{vehicle}-{maps}",
        f"Terra, {vehicle}, {maps}: share completed",
        f"{completion}, path efficiency {path}, workspace efficiency {workspace}, coverage {coverage}",
        f"--game terra --preset reference --map_name earthworks_dense --vehicle {vehicle} --n_envs 256 "
        "--num_minibatches 8 --ppo_epochs 2 --learning_rate 1e-3 --total_steps 614400",
        f"--map_name {maps} --episodes 100 -steps 300",
        metric="completion_rate",
        also=("path_efficiency", "workspace_efficiency", "coverage"),
    )


def _maze(curriculum: str, source: str, flags: str = "") -> Row:
    return Row(
        f"maze-{curriculum}",
        f"Maze, `{curriculum}`: share solved",
        source,
        f"--game maze --curriculum {curriculum} {flags}".strip(),
        "--episodes 800 --maze_file jaxued.json",
        aids="Masks",
        metric="solved",
        seeds=(0, 1, 2),
    )


_FULLY_CONV = (
    "--network fully_conv --resolution 16 --arguments spatial --learning_rate 1e-3 --entropy_coef 0.02 "
    + _budget(245_760)
)
_CRAFTAX_UNAIDED = (
    "--no-action_masks --no-egocentric --inventory_scaling unit --reward_weights stock=0 "
    "--normalize_observations --normalize_returns --discount 0.925 --gae_lambda 0.625 --value_coef 1 "
    "--entropy_coef 0.02 --convolutions 24x1/1 --shared_sizes 384,256 --num_minibatches 8 "
    "--learning_rate 8e-4 --previous_action --activation silu"
)
_CRAFTAX_PIXELS = "--map_name Craftax-Classic-Pixels-v1 --total_steps 500000"
_CRAFTAX_AIDS = "Masks, shaping, turning view, rescaled inventory"

ROWS = [
    _minigame("MoveToBeacon", "ppo", "26", 400, _budget(307_200)),
    _minigame("CollectMineralShards", "ppo", "103", 100),
    _minigame("FindAndDefeatZerglings", "ppo", "45", 64),
    _minigame("DefeatRoaches", "ppo", "100", 200),
    _minigame("DefeatZerglingsAndBanelings", "ppo", "62", 200),
    _minigame("MoveToBeacon", "a2c", "26", 400, _budget(307_200)),
    _minigame("CollectMineralShards", "a2c", "103", 100, _budget(409_600)),
    _minigame("FindAndDefeatZerglings", "a2c", "45", 64, _budget(204_800)),
    _minigame("DefeatRoaches", "a2c", "100", 200, _budget(204_800)),
    _minigame("DefeatZerglingsAndBanelings", "a2c", "62", 200, _budget(204_800)),
    _minigame("MoveToBeacon", "ppo", "26", 200, _FULLY_CONV)._replace(
        key="MoveToBeacon-fully_conv", task="MoveToBeacon, PPO with FullyConv at 16 pixels"
    ),
    _taught("CollectMineralsAndGas", "3,978", 50, 250_000, "gatherers workers depots"),
    _taught("BuildMarines", "3", 100, 500_000, "gatherers workers depots barracks marines_queued"),
    _fight("sim", "its own look", "--episodes 64"),
    _fight("unseen", "looks never seen", "--episodes 64 --evaluation_looks unseen"),
    _fight("window", "in its window", "--episodes 16 --backend window --headless --clock stepped --n_envs 2"),
    _maze("none", "0.69"),
    _maze("dr", ""),
    _maze("plr", ""),
    _maze("robust_plr", "0.72", "--replay_prob 0.8"),
    _maze("accel", "0.72", "--replay_prob 0.8"),
    _maze("sfl", ""),
    _craftax("unaided", "symbolic", "12.2, from pixels", _CRAFTAX_UNAIDED, "None"),
    _craftax("pixels", "pixels", "12.2", _CRAFTAX_PIXELS, "Masks, shaping"),
    *(
        _craftax(name, f"`{name}`", "", f"--curriculum {name} {flags}", _CRAFTAX_AIDS)
        for name, flags in (("dr", ""), ("plr", ""), ("accel", "--replay_prob 0.8"))
    ),
    _terra("tracked", "foundations", 0.97, 5.66, 19.06, 0.99),
    _terra("tracked", "trenches", 0.94, 7.09, 20.57, 0.99),
    _terra("wheeled", "foundations", 0.99, 11.43, 22.06, 1.0),
    _terra("wheeled", "trenches", 0.89, 15.84, 21.12, 0.96),
]
