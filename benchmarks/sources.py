"""Train and score the rows of the table in docs/results.md, and write that table.

    python benchmarks/sources.py --maze_file jaxued.json    # every row
    python benchmarks/sources.py 'maze-*plr' --seeds 2      # some of them
    python benchmarks/sources.py --table                    # only the table

Each run's figure is kept in docs/results.json. A run that is there with the same commands is not made again,
so delete its entry to measure it anew. The rows are in source_rows.py.
"""

import argparse
import fnmatch
import hashlib
import json
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import filelock
from source_rows import ROWS, Row

DOCS = Path(__file__).resolve().parents[1] / "docs"
RESULTS, PAGE = DOCS / "results.json", DOCS / "results.md"
_HEADER = "| Task | Source | Ours | By seed | Backend | Aids | Steps | `playloop` with |"
_UNSHIPPED_MAZES = "jaxued.json"
_EVALUATION_SEED = 1000


def playloop(*words: object) -> dict[str, Any]:
    command = [sys.executable, "-m", "playloop", *map(str, words), "--json"]
    finished = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if finished.returncode:
        raise SystemExit(finished.returncode)
    return json.loads(finished.stdout.splitlines()[-1])


def commands(row: Row) -> dict[str, str]:
    recording = {"demonstrate": row.demonstrate} if row.demonstrate else {}
    return recording | {"train": row.train, "eval": row.evaluate}


def short_name(words: str) -> str:
    return hashlib.sha256(words.encode()).hexdigest()[:8]


def recording(row: Row, output_dir: Path) -> Path:
    """All seeds learn from one recording. It gets its name only once it is whole."""
    path = output_dir / f"recording-{short_name(row.demonstrate)}"
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=output_dir) as folder:
            playloop("demonstrate", *shlex.split(row.demonstrate), "-o", unfinished := Path(folder, "play"))
            unfinished.rename(path)
    return path


def measure(row: Row, seed: int, output_dir: Path, maze_file: str | None) -> dict[str, Any]:
    """Rows that train alike share their runs, and a run that was stopped goes on."""
    name = f"{short_name(row.demonstrate + row.train)}-{seed}"
    where, training = ("--output_dir", output_dir, "--model_name", name), shlex.split(row.train)
    if row.demonstrate:
        training += ["--demonstrations", str(recording(row, output_dir))]
    options = "--seed", seed, "--clip_minutes", 0, "--if_output_exists", "continue"
    trained = playloop("train", *where, *training, *options)
    evaluation = [maze_file if word == _UNSHIPPED_MAZES else word for word in shlex.split(row.evaluate)]
    scored = playloop("eval", *where, *evaluation, "--seed", _EVALUATION_SEED + seed)
    figures = scored | scored["metrics"]
    run = {"figure": round(figures[row.metric], 4), "backend": scored["backend"], "steps": trained["steps"]}
    return run | {name: round(figures[name], 4) for name in row.also if name in figures}


def kept() -> dict[str, Any]:
    """By row: its commands, and its runs by seed. Runs of commands that have since changed are dropped."""
    stored = json.loads(RESULTS.read_text(encoding="utf-8")) if RESULTS.exists() else {}
    fresh = {row.key: commands(row) | {"runs": {}} for row in ROWS}
    return {
        key: stored[key] if stored.get(key, {}) | {"runs": {}} == entry else entry
        for key, entry in fresh.items()
    }


def shown(figure: float) -> str:
    return f"{figure:,.{0 if abs(figure) >= 1000 else 1 if abs(figure) > 1 else 2}f}"


def beside(name: str, runs: list[dict[str, Any]]) -> str:
    """A further metric's mean over the runs that have it. Terra's efficiencies need a finished job."""
    figures = [run[name] for run in runs if name in run]
    return f"{name.replace('_', ' ')} {shown(statistics.mean(figures)) if figures else 'undefined'}"


def line(row: Row, runs: dict[str, Any]) -> str:
    measured = [runs[seed] for seed in sorted(runs, key=int)]
    figures = [run["figure"] for run in measured]
    ours = ["Not run", ""]
    if runs:
        means = [f"**{shown(statistics.mean(figures))}**", *(beside(name, measured) for name in row.also)]
        ours = [", ".join(means), "; ".join(map(shown, figures))]
    backend, steps = (measured[0]["backend"], f"{measured[0]['steps']:,}") if runs else ("", "")
    command = f"`{row.train}`, then `eval {row.evaluate}`"
    if row.demonstrate:
        command = f"`demonstrate {row.demonstrate} -o R`, then `--demonstrations R {command[1:]}"
    return f"| {' | '.join([row.task, row.source, *ours, backend, row.aids, steps, command])} |"


def table(results: dict[str, Any]) -> str:
    lines = [line(row, results[row.key]["runs"]) for row in ROWS]
    return "\n".join([_HEADER, re.sub(r"[^|]+", "---", _HEADER), *lines])


def write(results: dict[str, Any]) -> None:
    RESULTS.write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")
    old = re.compile(rf"^{re.escape(_HEADER)}(\n\|.*)*", re.MULTILINE)
    PAGE.write_text(old.sub(lambda _: table(results), PAGE.read_text(encoding="utf-8")), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", default=["*"], help="keys of rows, with * for anything")
    parser.add_argument("--seeds", nargs="+", type=int, help="in place of each row's own")
    parser.add_argument("--maze_file", help="JaxUED's eight test mazes, which are not shipped")
    parser.add_argument("--output_dir", type=Path, default=Path("_files/sources"))
    parser.add_argument("--table", action="store_true", help="train nothing")
    arguments = parser.parse_args()
    for pattern in arguments.rows:
        if not fnmatch.filter((row.key for row in ROWS), pattern):
            parser.error(f"No row is called {pattern}. They are: {', '.join(row.key for row in ROWS)}.")
    chosen = [row for row in ROWS if any(fnmatch.fnmatch(row.key, pattern) for pattern in arguments.rows)]
    wanted = [(row, seed) for row in chosen * (not arguments.table) for seed in arguments.seeds or row.seeds]
    wanted = [(row, seed) for row, seed in wanted if str(seed) not in kept()[row.key]["runs"]]
    if not arguments.maze_file and any(_UNSHIPPED_MAZES in row.evaluate for row, _ in wanted):
        parser.error("The maze's rows need --maze_file.")

    arguments.output_dir.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(arguments.output_dir / "results.lock", timeout=10)  # Several of these may run.
    for row, seed in wanted:
        run = measure(row, seed, arguments.output_dir, arguments.maze_file)
        print(row.key, seed, run, flush=True)
        with lock:
            results = kept()
            results[row.key]["runs"][str(seed)] = run
            write(results)
    with lock:
        write(kept())


if __name__ == "__main__":
    main()
