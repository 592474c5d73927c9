"""The main job from a cold start, and the speed of the reference preset. Run it on an idle machine.

python benchmarks/beacon.py
"""

import json
import os
import subprocess
import sys
import tempfile
import time

JOBS = {
    "fast PPO": "--agent_mode ppo",
    "reference A2C": "--preset reference --n_envs 32 --num_updates 30 --clip_minutes 0",
    "reference PPO": "--preset reference --agent_mode ppo --n_envs 8 --num_updates 4 --clip_minutes 0",
}


def measure(name: str, flags: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "playloop", *flags.split(), "--output_dir", folder, "--json"]
        environment = os.environ | {"PLAYLOOP_CACHE_DIR": folder}
        began = time.monotonic()
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
            assert process.stdout
            result = json.loads(process.stdout.read().splitlines()[-1])
            usage = os.wait4(process.pid, 0)[2]
        seconds = time.monotonic() - began
    print(
        f"{name}: {result['steps']:,} steps in {seconds:.0f} s ({result['compile_seconds']:.0f} s compiling), "
        f"{result['steps_per_second']:,.0f} steps/s in {result['precision']}, peak {usage.ru_maxrss / 1e6:.2f} GB, "
        f"recent score {result['mean_score']} ({result['backend']})"
    )


if __name__ == "__main__":
    for name, flags in JOBS.items():
        measure(name, flags)
