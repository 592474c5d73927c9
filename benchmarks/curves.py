"""Plot the learning curves that shipped weights hold: python benchmarks/curves.py"""

import math
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from playloop.plugins import registry
from playloop.runs import checkpoints

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "curves.png"
COLUMNS = 4


def main() -> None:
    folders = {name: plugin.pretrained for name, plugin in registry.available().items() if plugin.pretrained}
    files = [(name, path) for name, folder in folders.items() for path in sorted(folder.glob("*.npz"))]
    headers = {f"{name} {path.stem}": checkpoints.read(path, ()).header for name, path in files}
    curves = {title: header for title, header in headers.items() if "curve" in header}
    rows = math.ceil(len(curves) / COLUMNS)
    figure = plt.figure(figsize=(3.4 * COLUMNS, 2.6 * rows), layout="constrained")
    for index, (title, header) in enumerate(curves.items(), start=1):
        axes = figure.add_subplot(rows, COLUMNS, index)
        steps, scores = np.array(header["curve"]).T
        axes.plot(steps / 1000, scores)
        axes.set_title(title, fontsize=10)
        axes.set(xlabel="Thousand steps", ylabel=f"Score ({header['result']['backend']})", xlim=(0, None))
        axes.grid(alpha=0.3)
    figure.savefig(PICTURE, dpi=90)
    print(f"Wrote {PICTURE}")


if __name__ == "__main__":
    main()
