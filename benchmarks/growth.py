"""Whether time and memory grow in proportion at ten times the usual size of a recording, a replay and a list of runs.

python benchmarks/growth.py

Each case runs at each size in a process of its own, on Linux. Time is CPU time. Memory is how far that process's
peak has risen by the end of a stage. The exit code is 1 if either grows more than 15 times.
"""

import contextlib
import io
import itertools
import json
import multiprocessing
import resource
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from playloop import cli
from playloop.agents.imitation.demonstrations import Demonstrations
from playloop.agents.off_policy.acting import Row
from playloop.agents.off_policy.transitions.buffer import Buffer
from playloop.demonstrating.recorder import Recorder
from playloop.models.timestep import Timestep
from playloop.plugins import Categorical, GameSpec, Image
from playloop.plugins.contract import Game, Step, View
from playloop.runs import checkpoints
from playloop.system.tables import print_table

FACTOR, MOST_GROWTH = 10, 15
NOISE_MEGABYTES = 5
EPISODE_STEPS, GAMES, BATCH = 500, 16, 32
STORED_RUN = Path(__file__).parents[1] / "tests" / "stored_runs" / "format_1"

# A case takes a size and a folder. It yields when it is ready, and again after each of its stages.
Case = Callable[[int, Path], Iterator[None]]


class Pictures(Game):
    spec = GameSpec({"screen": Image((32, 32, 2))}, {"move": Categorical(4)})


def views(games: int) -> Iterator[View]:
    """Stacks of the two latest frames. Each frame has two rows of noise, so that no two are alike."""
    random, stack = np.random.default_rng(0), np.zeros((games, 32, 32, 2), np.uint8)
    while True:
        stack = np.stack([stack[..., 1], np.zeros_like(stack[..., 1])], axis=-1)
        stack[:, :2, :, 1] = random.integers(256, size=(games, 2, 32))
        yield View({"screen": stack})


def recording(steps: int, folder: Path) -> Iterator[None]:
    game, origin = Pictures(), {"game": "pictures", "map_name": "pictures", "backend": "sim"}
    actions, score, yes = {"move": np.zeros(1, np.int32)}, np.ones(1, np.float32), np.ones(1, bool)
    yield
    with Recorder(folder, game, origin, "scripted") as recorder:
        for count, (view, after) in zip(range(1, steps + 1), itertools.pairwise(views(1)), strict=False):
            ended = yes & (count % EPISODE_STEPS == 0)
            recorder.add(0, view, actions, Step(after, after, score[None], score, ended, ~yes, yes, ()))
    yield
    assert sum(len(piece.score) for piece in Demonstrations(folder, game).pieces(1024)) == steps
    yield


def replay(steps: int, folder: Path) -> Iterator[None]:
    actions, no = {"move": np.zeros(GAMES, np.int32)}, np.zeros(GAMES, bool)
    memory, rewards = np.zeros((GAMES, 0), np.float32), np.ones((GAMES, 1), np.float32)
    rows = (
        Row(Timestep(view, actions, no), memory, actions, rewards, after, no, no, ~no)
        for view, after in itertools.pairwise(views(GAMES))
    )
    blank, random, file = next(rows), np.random.default_rng(0), folder / "state.npz"
    yield
    buffer = Buffer(blank, GAMES, steps)
    for row in itertools.islice(rows, steps // GAMES):
        buffer.add(row)
    yield
    for _ in range(steps // 100):
        buffer.sample(BATCH, random, n_step=3, discount=0.99)
    yield
    header = {"steps": steps, "settings": {"game": "pictures"}, "specs": {}}
    checkpoints.write(file, checkpoints.Checkpoint(header, {"replay": buffer.state()}))
    yield
    buffer = Buffer(blank, GAMES, steps)
    assert buffer.restore(checkpoints.read(file).parts["replay"]) and len(buffer) == steps
    yield


def runs(count: int, folder: Path) -> Iterator[None]:
    def listed() -> int:
        with contextlib.redirect_stdout(io.StringIO()) as output:
            cli.main(["runs", "--json", f"--output_dir={folder}"])
        return len(json.loads(output.getvalue().splitlines()[-1])["runs"])

    description = json.loads((STORED_RUN / "run.json").read_text())
    for seed in range(count):
        run = shutil.copytree(STORED_RUN, folder / "models" / f"run-{seed}", copy_function=link)
        description["settings"]["seed"] = seed
        (run / "run.json").unlink()
        (run / "run.json").write_text(json.dumps(description))
        if seed == 0:
            listed()  # The command's imports are not part of its growth.
    yield
    assert listed() == count
    yield


def link(source: str, target: str) -> None:
    Path(target).symlink_to(Path(source).resolve())


CASES: dict[str, tuple[Case, int, tuple[str, ...]]] = {
    "A recording, in steps": (recording, 10_000, ("written", "read")),
    "A replay, in steps": (replay, 100_000, ("filled", "sampled", "saved", "restored")),
    "Runs": (runs, 100, ("listed",)),
}


def usage() -> np.ndarray:
    """CPU seconds and peak megabytes so far."""
    return np.array([time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6])


def measure(case: Case, size: int) -> list[tuple[float, float]]:
    """The seconds and megabytes of each stage."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as file:

        def work() -> None:
            np.save(file, [usage() for _ in case(size, Path(folder))])
            file.flush()

        process = multiprocessing.get_context("fork").Process(target=work)
        process.start()
        process.join()
        if process.exitcode:
            sys.exit(f"{case.__name__} failed at size {size:,}.")
        file.seek(0)
        seconds, peaks = np.load(file).T
    return list(zip(np.diff(seconds), peaks[1:] - peaks[0], strict=True))


def main() -> None:
    rows, faults = [], []
    for name, (case, size, stages) in CASES.items():
        usual, large = measure(case, size), measure(case, FACTOR * size)
        for stage, (seconds, peak), (more_seconds, higher_peak) in zip(stages, usual, large, strict=True):
            times = [f"{seconds:.2f} to {more_seconds:.2f}", f"{more_seconds / seconds:.1f}"]
            rows.append(
                [name, f"{size:,} to {FACTOR * size:,}", stage, *times, f"{peak:.0f} to {higher_peak:.0f}"]
            )
            if max(more_seconds / seconds, higher_peak / max(peak, NOISE_MEGABYTES)) > MOST_GROWTH:
                faults.append(f"{case.__name__} {stage}")
    print_table(["case", "size", "stage", "CPU seconds", "times as long", "peak, MB"], rows)
    if faults:
        sys.exit(f"These grew more than {MOST_GROWTH} times: {', '.join(faults)}.")


if __name__ == "__main__":
    main()
