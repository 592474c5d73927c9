"""Evaluate a run, and store its weights with their command, score and curve as a game's --pretrained ones.

python benchmarks/ship_weights.py _files/models/RUN --command "python run_agent.py ..."

Other flags, such as --clock real, go to the evaluation.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from playloop.config import flags
from playloop.config.commands import COMMANDS
from playloop.config.resolution import resolve
from playloop.runs import checkpoints
from playloop.system import environment

LARGEST_FILE = 2_000_000
CURVE_POINTS = 60


def learning_curve(run: Path, backend: str) -> list[tuple[int, float]]:
    """Steps and mean training score, from the run's charts."""
    from tensorboard.backend.event_processing.event_accumulator import SCALARS, EventAccumulator

    charts = EventAccumulator(str(run.parents[1] / "summaries" / run.name), {SCALARS: 0}).Reload()
    points = np.array([(event.step, event.value) for event in charts.Scalars(f"score/{backend}")])
    parts = np.array_split(points, min(CURVE_POINTS, len(points)))
    return [(int(part[-1, 0]), round(float(part[:, 1].mean()), 3)) for part in parts]


def small_enough(weights: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The weights, with the largest arrays in float16 if the file would otherwise be too large."""
    weights = dict(weights)
    for name in sorted(weights, key=lambda name: -weights[name].size):
        if sum(array.nbytes for array in weights.values()) < LARGEST_FILE - 20_000:
            return weights
        weights[name] = weights[name].astype(np.float16)
    raise SystemExit("The weights are too many to ship.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="the run's folder")
    parser.add_argument("--command", required=True, help="the command that trained it")
    parser.add_argument("--checkpoint", default="latest")
    parser.add_argument("--episodes", default="100")
    parser.add_argument("--name", help="the file's name without .npz; by default the map's")
    arguments, others = parser.parse_known_args()

    environment.prepare()
    from playloop.play.evaluation import evaluate

    config = resolve(COMMANDS["eval"], flags.from_arguments(["--model_name", arguments.run]))
    assert config.source and config.selected.plugin.pretrained
    checkpoint = config.source.weights(arguments.checkpoint)
    weights = small_enough(checkpoint.parts["weights"])
    header = {name: checkpoint.header[name] for name in ("steps", "settings", "specs")}
    with (
        tempfile.TemporaryDirectory() as scratch
    ):  # The score must be that of the weights as they are stored.
        checkpoints.write(Path(scratch, "shipped.npz"), checkpoints.Checkpoint(header, {"weights": weights}))
        typed = ["--model_name", str(Path(scratch, "shipped.npz")), "--episodes", arguments.episodes, *others]
        result = evaluate(resolve(COMMANDS["eval"], flags.from_arguments(typed)))

    header["settings"]["game"] = Path(
        header["settings"]["game"]
    ).name  # A game file's folder differs by user.
    header["command"] = arguments.command
    reported = ("backend", "clock", "episodes", "mean_score", "std_score", "metrics")
    header["result"] = {name: result[name] for name in reported if name in result}
    header["curve"] = learning_curve(Path(arguments.run), result["backend"])
    path = Path(config.selected.plugin.pretrained, f"{arguments.name or result['map_name']}.npz")
    path.parent.mkdir(exist_ok=True)
    checkpoints.write(path, checkpoints.Checkpoint(header, {"weights": weights}))
    print(f"Wrote {path}")


if __name__ == "__main__":
    main()
