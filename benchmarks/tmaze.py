"""How long the T-maze's reference preset takes, from an empty cache. Run it on an idle machine.

python benchmarks/tmaze.py [more train flags]
"""

import json
import os
import subprocess
import sys
import tempfile

TARGET_SECONDS = 15


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--game", "tmaze", "--preset", "reference", "--clip_minutes", "0", *sys.argv[1:]]
        command = [sys.executable, "-m", "playloop", *flags, "--output_dir", folder, "--json"]
        environment = os.environ | {"PLAYLOOP_CACHE_DIR": folder}
        done = subprocess.run(command, stdout=subprocess.PIPE, env=environment, check=True, timeout=3600)
    result = json.loads(done.stdout.splitlines()[-1])
    seconds = result["steps"] / result["steps_per_second"]
    print(
        f"{result['steps']:,} steps in {seconds:.1f} s after compilation (target: under {TARGET_SECONDS} s), "
        f"{result['compile_seconds']:.1f} s compiling, {result['seconds']:.1f} s in all; "
        f"success rate {result['metrics']['success_rate']:.3f}"
    )


if __name__ == "__main__":
    main()
