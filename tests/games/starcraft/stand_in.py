"""A program that pysc2 launches in place of StarCraft II. It answers the game's protocol from our simulator.

`install(folder)` lays it out as an installation, for SC2PATH. It tests our use of pysc2, and says nothing
about the real game's rules.
"""

import argparse
import functools
import os
import shlex
import sys
from pathlib import Path

import jax
import numpy as np

from playloop.games.starcraft import tables
from playloop.games.starcraft.maps import MINIGAMES
from playloop.games.starcraft.real import compatibility
from playloop.games.starcraft.settings import StarCraftSettings
from playloop.games.starcraft.simulator import Simulator

BUILD = 75689
OMITTED = "STAND_IN_OMITS"  # A variable that names a layer to leave out, as an older game would.
REPLAY = b"A stand-in for a replay."


def install(root, maps=tuple(MINIGAMES)):
    program = Path(root, "Versions", f"Base{BUILD}", "SC2_x64")
    program.parent.mkdir(parents=True)
    program.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-P", __file__])} "$@"\n')
    program.chmod(0o755)
    Path(root, "Maps", "mini_games").mkdir(parents=True)
    for name in maps:
        Path(root, "Maps", "mini_games", f"{name}.SC2Map").write_text(name)
    return program


def key(seed, count):
    """The key of a game's `count`th reset or step, so that a test can play the same game directly."""
    return np.array([seed, count], np.uint32)


@functools.cache
def simulate(map_name, resolution, loops):
    """The game cannot know which layers an agent reads, so it renders them all."""
    layers = {f"{grid}_layers": tuple(names) for grid, names in tables.LAYERS.items()}
    game = Simulator(
        map_name, StarCraftSettings(resolution=resolution, step_mul=loops, player_vector=True, **layers)
    )
    return game, jax.jit(game.step)


class StandIn:
    """Each method fills in the response to the request of its name."""

    def __init__(self):
        compatibility.prepare()
        from pysc2.lib import actions, features
        from s2clientprotocol import sc2api_pb2

        self.actions, self.features, self.protocol = actions, features, sc2api_pb2
        self.status = sc2api_pb2.launched

    def answer(self, data):
        request = self.protocol.Request.FromString(data)
        response, name = self.protocol.Response(id=request.id), request.WhichOneof("request")
        getattr(response, name).SetInParent()
        getattr(self, name)(getattr(request, name), getattr(response, name))
        response.status = self.status
        return response.SerializeToString()

    def ping(self, request, response):
        response.base_build = BUILD

    def create_game(self, request, response):
        self.map_name, self.seed, self.count = request.local_map.map_data.decode(), request.random_seed, 0
        self.status = self.protocol.init_game

    def join_game(self, request, response):
        self.options, self.resolution = request.options, request.options.feature_layer.resolution.x
        self.game = game = simulate(self.map_name, self.resolution, 8)[0]
        self.reset = jax.jit(game.reset)
        self.look = jax.jit(lambda world: (game.observe(world), game.masks(world)["function"]))
        response.player_id = tables.OWN.id
        self.restart_game(None, None)

    def restart_game(self, request, response):
        self.world, self.status = self.reset(self._next_key()), self.protocol.in_game
        self.choices, self.loop, self.score = dict.fromkeys(self.game.spec.heads, 0), 0, 0

    def game_info(self, request, response):
        response.options.CopyFrom(self.options)
        response.start_raw.map_size.x = response.start_raw.map_size.y = tables.MAP_WIDTH
        response.player_info.add(player_id=tables.OWN.id, type=self.protocol.Participant, race_requested=1)
        self.decoder = self.features.features_from_game_info(response)

    def action(self, request, response):
        (action,) = request.actions
        call = self.decoder.reverse_action(action)
        self.choices["function"] = int(call.function)
        for argument, values in zip(self.actions.FUNCTIONS[call.function].args, call.arguments, strict=True):
            x, y = (*values, 0)[:2]
            self.choices[argument.name] = int(y * self.resolution + x)

    def step(self, request, response):
        step = simulate(self.map_name, self.resolution, request.count)[1]
        choices = {name: np.int32(choice) for name, choice in self.choices.items()}
        self.world, outcome = step(self._next_key(), self.world, choices)
        self.choices, self.loop = dict.fromkeys(choices, 0), self.loop + request.count
        self.score += int(outcome.score)
        if outcome.terminated or outcome.truncated:
            self.status = self.protocol.ended

    def observation(self, request, response):
        arrays, available = self.look(self.world)
        seen = response.observation
        seen.game_loop, seen.score.score = self.loop, self.score
        for name, count in zip(tables.PLAYER_VECTOR, np.asarray(arrays.pop("player")).tolist(), strict=True):
            setattr(seen.player_common, name, count)
        planes = {
            "screen": seen.feature_layer_data.renders,
            "minimap": seen.feature_layer_data.minimap_renders,
        }
        arrays.pop(os.environ.get(OMITTED), None)
        for path, values in arrays.items():
            grid, name = path.split("/")
            self._pack(getattr(planes[grid], name), np.asarray(values), tables.LAYERS[grid][name].scale)
        for function in map(self.actions.FUNCTIONS.__getitem__, np.flatnonzero(available).tolist()):
            if function.ability_id:
                seen.abilities.add(ability_id=function.ability_id, requires_point=len(function.args) > 1)
            elif panel := {"select_unit": "multi", "build_queue": "production"}.get(function.name):
                shown = getattr(seen.ui_data, panel)
                (shown.units.add() if panel == "multi" else shown.unit).player_relative = tables.OWN.relative
        if self.status == self.protocol.ended:
            response.player_result.add(player_id=tables.OWN.id, result=self.protocol.Tie)

    def save_replay(self, request, response):
        response.data = REPLAY

    def quit(self, request, response):
        os._exit(0)

    def _next_key(self):
        self.count += 1
        return key(self.seed, self.count)

    def _pack(self, plane, values, scale):
        plane.size.x = plane.size.y = self.resolution
        plane.bits_per_pixel = bits = 1 if scale == 2 else 8 if scale <= 256 else 32
        packed = np.packbits(values) if bits == 1 else values.astype(np.uint8 if bits == 8 else np.int32)
        plane.data = packed.tobytes()


def main():
    from websockets.sync.server import serve

    parser = argparse.ArgumentParser()
    parser.add_argument("-listen", choices=["127.0.0.1"], required=True)
    parser.add_argument("-port", type=int, required=True)
    arguments, _ = parser.parse_known_args()
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    stand_in = StandIn()

    def converse(connection):
        while True:
            # pysc2 sends its binary requests in text frames.
            connection.send(stand_in.answer(connection.recv(decode=False)))

    with serve(converse, arguments.listen, arguments.port, ping_interval=None, compression=None) as server:
        server.serve_forever()


if __name__ == "__main__":
    main()
