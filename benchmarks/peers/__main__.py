"""Playloop's speed beside its peers and its limit. Run it on an idle machine.

python benchmarks/peers [NAME ...] [-- MORE FLAGS OF TRAIN]

The contestants of a comparison each compile in a process of their own, and then train in turns, so that
a change in the machine's speed reaches them all. A ratio is the median of those of the rounds of turns.
"""

import argparse
import contextlib
import importlib.util
import json
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from comparisons import COMPARISONS, Comparison
from contestant import cores

from playloop.plugins.cache import processor
from playloop.system.tables import print_table

_TITLES = {
    "ours": "Playloop",
    "other": "other version",
    "limit": "limit",
    "all_jax": "all-JAX PPO",
    "stable_baselines": "Stable-Baselines3",
}
# Waiting for a turn would count towards the time between saves and clips.
_ENDLESS = "--agent_mode ppo --total_steps 1e12 --clip_minutes 0 --checkpoint_seconds none"
_DEADLINE_SECONDS = 1800


class Contestant:
    """A process that trains when it is given a turn. With `checkout`, it is that version's Playloop."""

    def __init__(
        self, module: str, flags: list[str], folder: Path, cold: bool, checkout: Path | None = None
    ) -> None:
        self.module, self._answers, self._log = module, folder / f"{module}.json", folder / f"{module}.log"
        command = [sys.executable, Path(__file__).with_name("contestant.py"), module]
        if checkout:
            command = [checkout / ".venv/bin/python", checkout / "benchmarks/peers/contestant.py", "ours"]
        cache = {"PLAYLOOP_CACHE_DIR": str(folder / module)}
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [*command, self._answers, *flags, f"--output_dir={folder / module}-runs"],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=os.environ | cache if cold else None,
                text=True,
            )
        self.turns: list[dict[str, Any]] = []

    def start(self) -> None:
        self.first = self._answer()

    def take_turn(self, seconds: float) -> None:
        print(seconds, file=self._process.stdin, flush=True)
        self.turns.append(self._answer())

    def speeds(self, clock: str) -> list[float]:
        return [turn["steps"] / turn[clock] for turn in self.turns]

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()

    def _answer(self) -> dict[str, Any]:
        deadline = time.monotonic() + _DEADLINE_SECONDS
        while not self._answers.exists():
            if self._process.poll() is not None or time.monotonic() > deadline:
                sys.exit(
                    f"{_TITLES[self.module]} gave no answer. It printed:\n{self._log.read_text()[-3000:]}"
                )
            time.sleep(0.1)
        answer = json.loads(self._answers.read_text())
        self._answers.unlink()
        return answer


def compare(name: str, options: argparse.Namespace) -> dict[str, Any]:
    comparison = COMPARISONS[name]
    flags = [*comparison.flags.split(), *_ENDLESS.split(), *options.flags]
    with contextlib.ExitStack() as stack:
        folder, contestants = Path(stack.enter_context(tempfile.TemporaryDirectory())), []
        for module in filter(None, ("ours", "limit", comparison.peer)):
            # Only the limit's compilation is not reported, so it may use the cache.
            contestant = Contestant(module, flags, folder, cold=not options.warm and module != "limit")
            contestants.append(stack.enter_context(contextlib.closing(contestant)))
            contestant.start()
            if module == "ours":  # The limit gets the arithmetic that Playloop chose.
                flags += [
                    f"--precision={contestant.first['precision']}",
                    f"--xla={(contestant.first['xla'] and 'on') or 'off'}",
                ]
        counts = {_TITLES[contestant.module]: contestant.first["parameters"] for contestant in contestants}
        if len(set(counts.values())) > 1:
            sys.exit(f"The networks are not equal. Their weights number: {counts}")
        other = None
        if own_flags := options.other and _flags_in(options.other, name):
            own_flags += [*_ENDLESS.split(), *options.flags]
            other = Contestant("other", own_flags, folder, not options.warm, options.other)
            stack.enter_context(contextlib.closing(other)).start()
        for index in range(options.rounds):
            for contestant in filter(None, [other, *contestants][:: -1 if index % 2 else 1]):
                contestant.take_turn(options.seconds)
    summary = _summary(contestants, options.clock, other)
    return summary | {"target": comparison.target, "flags": " ".join(flags)}


def _flags_in(checkout: Path, name: str) -> list[str]:
    """The command line of that version's comparison of this name, if it has one."""
    comparisons = runpy.run_path(str(checkout / "benchmarks/peers/comparisons.py"))["COMPARISONS"]
    return comparisons[name].flags.split() if name in comparisons else []


def _summary(contestants: list[Contestant], clock: str, other: Contestant | None = None) -> dict[str, Any]:
    ours, limit, *peers = contestants

    def ratio(over: Contestant, under: Contestant) -> dict[str, float]:
        ratios = [
            first / second for first, second in zip(over.speeds(clock), under.speeds(clock), strict=True)
        ]
        return {"median": statistics.median(ratios), "least": min(ratios), "most": max(ratios)}

    def row(contestant: Contestant) -> dict[str, Any]:
        speed, first = statistics.median(contestant.speeds(clock)), contestant.first
        compiling = None if contestant is limit else max(0.0, first[clock] - first["steps"] / speed)
        return {"steps_per_second": speed, "of_limit": ratio(contestant, limit), "start_seconds": compiling}

    parts = limit.turns[-1]["parts"][clock]
    return {name: ours.first[name] for name in ("parameters", "precision", "xla")} | {
        "contestants": {_TITLES[each.module]: row(each) for each in (ours, other, *peers, limit) if each},
        "limit_parts": {name: seconds / sum(parts.values()) for name, seconds in parts.items()},
        "against": _TITLES[contestants[-1].module],
        "ratio": ratio(ours, contestants[-1]),
        "over_other": other and ratio(ours, other),
    }


def _print(name: str, result: dict[str, Any]) -> None:
    print(f"\n{name}: {result['parameters']:,} weights in {result['precision']}{' with XLA' * result['xla']}")
    rows = []
    for title, row in result["contestants"].items():
        start = "" if row["start_seconds"] is None else f"{row['start_seconds']:.0f} s"
        rows.append([title, f"{row['steps_per_second']:,.0f}", f"{row['of_limit']['median']:.0%}", start])
    print_table(["", "steps/s", "of the limit", "start-up and compilation"], rows)
    print(
        "The limit's time: "
        + ", ".join(f"{share:.0%} {part}" for part, share in result["limit_parts"].items())
    )
    if result["over_other"]:
        print(f"Playloop / {_TITLES['other']} = {_with_range(result['over_other'])}.")
    verdict = "met" if result["ratio"]["median"] >= result["target"] else "SHORT"
    print(
        f"Playloop / {result['against']} = {_with_range(result['ratio'])}. Target {result['target']}: {verdict}.",
        flush=True,
    )


def _with_range(ratio: dict[str, float]) -> str:
    return f"{ratio['median']:.2f} ({ratio['least']:.2f} to {ratio['most']:.2f})"


def _obstacle(comparison: Comparison) -> str | None:
    if comparison.needs_bfloat16 and {"avx512_bf16", "amx_bf16"}.isdisjoint(processor()[1]):
        return "this CPU has no bfloat16"
    if comparison.peer == "stable_baselines" and not importlib.util.find_spec("stable_baselines3"):
        return "it needs `pip install -r benchmarks/peers/requirements.txt`"
    return None


def _options(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "benchmarks/peers", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"any of {', '.join(COMPARISONS)}; by default all"
    )
    parser.add_argument("--rounds", type=int, default=3, help="turns for each contestant (3)")
    parser.add_argument(
        "--seconds", type=float, default=3.0, help="a turn ends with the update that passes this (3)"
    )
    parser.add_argument(
        "--clock", choices=("wall", "cpu"), default="wall", help="cpu suits one shared core (wall)"
    )
    parser.add_argument(
        "--other", type=Path, metavar="CHECKOUT", help="another version, with its own .venv, takes turns too"
    )
    parser.add_argument("--warm", action="store_true", help="use your cache of compiled programs")
    parser.add_argument("--json", action="store_true", help="end with one line of JSON")
    own = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse_args(arguments[:own], argparse.Namespace(flags=arguments[own + 1 :]))
    if strays := [name for name in options.names if name not in COMPARISONS]:
        parser.error(f"there is no comparison {strays[0]}. Choose from: {', '.join(COMPARISONS)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def main() -> None:
    options, results = _options(sys.argv[1:]), {}
    machine = f"{cores()} of the cores of {processor()[0]}"
    print(f"PPO, learning included, by the {options.clock} clock, on {machine}", flush=True)
    for name in options.names or COMPARISONS:
        if obstacle := _obstacle(COMPARISONS[name]):
            print(f"\n{name}: not run, since {obstacle}.", flush=True)
        else:
            results[name] = compare(name, options)
            _print(name, results[name])
    if options.json:
        print(json.dumps({"machine": machine, "clock": options.clock, "comparisons": results}))


if __name__ == "__main__":
    main()
