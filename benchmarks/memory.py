"""Whether memory stays flat over a long run, with its saves, charts and clips.

python benchmarks/memory.py [--minutes 30] [any of playloop's training flags]

Samples the resident memory of the trainer and its children. The trend leaves out the first third, in which
the run compiles and films its first clip.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time

import numpy as np
import psutil

SAMPLES = 600
PARTS = 10


def resident_megabytes(process: psutil.Process) -> float:
    return sum(one.memory_info().rss for one in (process, *process.children(recursive=True))) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--total_steps", default="1e12")
    parser.add_argument("--output_dir", help="keep the run there")
    options, flags = parser.parse_known_args()

    samples = []
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        command = [sys.executable, "-m", "playloop", *(flags or ["--agent_mode", "ppo"]), "--json"]
        command += [f"--max_minutes={options.minutes}", f"--total_steps={options.total_steps}"]
        command += [f"--output_dir={options.output_dir or folder}"]
        began = time.monotonic()
        with psutil.Popen(command, stdout=output) as process:
            # Sampling ends with the training, before the process begins to give its memory back.
            while process.poll() is None and (minutes := (time.monotonic() - began) / 60) < options.minutes:
                with contextlib.suppress(psutil.NoSuchProcess):
                    samples.append((minutes, resident_megabytes(process)))
                time.sleep(60 * options.minutes / SAMPLES)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        result = json.loads(output.read().splitlines()[-1])

    print(
        f"{result['map_name']} ({result['backend']}): {result['steps']:,} steps, {result['updates']:,} updates"
    )
    for part in np.array_split(np.array(samples), PARTS):
        median, peak = np.median(part[:, 1]), part[:, 1].max()
        print(f"to minute {part[-1, 0]:5.1f}: median {median:7.1f} MB, peak {peak:7.1f} MB")
    settled = np.array(samples[len(samples) // 3 :])
    slope = 60 * np.polyfit(*settled.T, 1)[0]
    print(
        f"Over the last two thirds: {settled[:, 1].mean():.0f} MB, with a trend of {slope:+.1f} MB an hour."
    )


if __name__ == "__main__":
    main()
