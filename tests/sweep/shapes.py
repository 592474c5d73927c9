"""Games of random views, with every kind of observation and head between them. They need no compiling."""

import numpy as np

from playloop.plugins import (
    Backend,
    Categorical,
    GameSpec,
    Image,
    Layer,
    Plugin,
    Spatial,
    UsedBy,
    Vector,
    View,
)
from playloop.plugins.contract import HostGames, Step

SPECS = {
    "board": GameSpec(
        {
            "Units": Layer((8, 8), 4, one_hot=(1, 3)),
            "terrain": Layer((8, 8), 300, embedding=2),
            "health": Image((8, 8, 1), high=50, scaling="log"),
            "player/stock": Vector((3,), scaling="signed"),
            "phase": Layer((), 3),
        },
        {
            "verb": Categorical(4, masked=True, cells=(1, 4)),
            "cell": Spatial((8, 8), masked=True, used_by=UsedBy("verb", (1,))),
        },
        metrics=("height",),
    ),
    "picture": GameSpec({"pixels": Image((30, 44, 2))}, {"move": Categorical(3), "fire": Categorical(2)}),
    "corridor": GameSpec({"signs": Vector((3,))}, {"move": Categorical(4, masked=True)}),
}


class Shapes(HostGames):
    def __init__(self, launch):
        self.spec, self.count = SPECS[launch.map_name], launch.n_envs
        self.random = np.random.default_rng(launch.seed)

    def start(self):
        def draw(kind):
            high = kind.classes if isinstance(kind, Layer) else kind.high
            return (self.random.random((self.count, *kind.shape)) * high).astype(kind.dtype)

        masks = {
            name: self.random.random((self.count, head.size)) < 0.5
            for name, head in self.spec.masked_heads.items()
        }
        return View({name: draw(kind) for name, kind in self.spec.observations.items()}, masks)

    def step(self, actions):
        view, score, ended = (
            self.start(),
            np.ones(self.count, np.float32),
            self.random.random(self.count) < 0.2,
        )
        metrics = np.ones((self.count, len(self.spec.metrics)), np.float32)
        return Step(view, view, score[:, None], score, ended, ended & False, ended | True, metrics)


plugin = Plugin(
    "shapes",
    "Random views.",
    tuple(SPECS),
    {"sim": Backend("random views", Shapes)},
    preset=lambda choice: {
        "n_envs": 4,
        "num_steps": 8,
        "total_steps": 64,
        "ppo_epochs": 1,
        "num_minibatches": 1,
    },
)
