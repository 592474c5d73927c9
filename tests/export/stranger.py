"""Play recorded views through exported policies, where Playloop cannot be imported.

Usage: stranger.py FOLDER... Each holds views.npz, and gets chosen.npz.
Memory and previous actions are the export's own.
"""

import json
import sys
from pathlib import Path

sys.modules["playloop"] = None

import keras  # noqa: E402
import numpy as np  # noqa: E402
import tensorflow as tf  # noqa: E402


def play(step, description, views):
    games, inputs = views["episode_start"].shape[1], description["inputs"]
    carried = {name: np.zeros((games, *kind["shape"]), kind["dtype"]) for name, kind in inputs.items()}
    history, free = [], {name: np.full(games, -1, np.int32) for name in inputs if name.startswith("given_")}
    for time in range(len(views["episode_start"])):
        carried |= free
        outputs = step({name: views[name][time] if name in views else carried[name] for name in inputs})
        outputs = {name: np.array(array) for name, array in outputs.items()}
        carried = {head["previous"]: outputs[head["action"]] for head in description["heads"].values()}
        carried["memory"] = outputs.get("next_memory")
        history.append(outputs)
    return {name: np.array([outputs[name] for outputs in history]) for name in history[0]}


for folder in map(Path, sys.argv[1:]):
    description, views = json.loads((folder / "policy.json").read_text()), dict(np.load(folder / "views.npz"))
    steps = {}
    if (folder / "policy.keras").exists():
        steps["keras"] = keras.saving.load_model(folder / "policy.keras", safe_mode=True)
    saved = tf.saved_model.load(str(folder / "saved_model"))
    signature = saved.signatures["serving_default"]
    steps["saved_model"] = lambda inputs, call=signature: call(
        **{name: tf.constant(inputs[name]) for name in inputs}
    )
    chosen = {
        f"{format}/{name}": array
        for format, step in steps.items()
        for name, array in play(step, description, views).items()
    }
    np.savez(folder / "chosen.npz", **chosen)
