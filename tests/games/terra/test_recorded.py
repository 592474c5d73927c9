"""Replay what upstream Terra did, step for step."""

import os
from functools import cache
from pathlib import Path

import jax
import numpy as np
import pytest
from terra.helpers import quick_jit

from playloop.games.terra import rules
from playloop.games.terra.game import Terra
from playloop.games.terra.layers import terra_observation
from playloop.games.terra.levels import Level
from playloop.games.terra.library import Library
from playloop.games.terra.mutation import Job
from playloop.games.terra.settings import TerraSettings
from playloop.games.terra.site import Map, pack_maps

RECORDINGS = Path(os.environ.get("PLAYLOOP_RECORDINGS") or Path(__file__).parents[2] / "recordings") / "terra"
NAMES = sorted(path.stem for path in RECORDINGS.glob("*.npz")) or ["no_recordings"]
pytestmark = [pytest.mark.recorded, pytest.mark.parametrize("name", NAMES)]


def until_soil_is_lost(recorded):
    """Drop the rest of an episode once upstream's int8 overflow loses soil, which our rules never do."""
    episodes, samples = recorded["episode"], recorded["obs_row"]
    in_the_world = recorded["dig_map"].sum((1, 2), dtype=int) + recorded["agent_state"][:, 5]
    kept = np.ones(len(episodes), bool)
    for row in np.flatnonzero(in_the_world):
        kept[row:] &= episodes[row:] != episodes[row]
    # The step before a loss already shows it in do_preview.
    sampled = kept[samples] & np.append(kept, True)[samples + 1]
    trimmed = {}
    for key, values in recorded.items():
        is_sample, is_episode = key.startswith(("obs_", "info_")), key.startswith(("ep_", "reset_"))
        trimmed[key] = values if is_episode else values[sampled if is_sample else kept]
    return trimmed | {
        "obs_row": (np.cumsum(kept) - 1)[samples[sampled]],
        "time": (np.arange(len(episodes)) - recorded["ep_first"][episodes])[kept],
    }


@cache
def replay(name):
    """The recording, the game, and what the game gave at each reset and after each recorded step."""
    recorded = dict(np.load(RECORDINGS / f"{name}.npz"))
    recorded = until_soil_is_lost(recorded)
    maps = [
        Map(target, occupancy > 0, dumpability, axes[: max(count, 0)])
        for target, occupancy, dumpability, axes, count in zip(
            *(
                recorded[f"ep_{key}"]
                for key in ("target_map", "occupancy", "dumpability", "trench_axes", "n_axes")
            ),
            strict=True,
        )
    ]
    scoring = zip(*(recorded[f"ep_{key}"] for key in ("dense", "trench_rewards", "max_steps")), strict=True)
    levels = [Level(str(episode), *row) for episode, row in enumerate(scoring)]
    library = Library(levels, {level.folder: [one] for level, one in zip(levels, maps, strict=True)})
    game = Terra(library, TerraSettings(vehicle="wheeled" if "wheeled" in name else "tracked"))
    machine = game.machine

    def step(state, action):
        after, outcome = game.step(None, state, {"action": action})
        shown = terra_observation(machine, state.world) | {
            "mask": game.masks(state)["action"],
            "cone": rules.cone_tiles(machine, state.world, rules.cone(state.world)),
            "distance": rules.trench_distance(state.world),
        }
        return after, (shown, outcome)

    def episode(job, actions):
        return jax.lax.scan(step, game.reset_to_level(None, job), actions)[1]

    assert not recorded["ep_start_state"][:, 3:].any()
    poses = recorded["ep_start_state"][:, :3].astype(np.int32)
    episodes, times = recorded["episode"], recorded["time"]
    actions = np.full((len(maps), times.max() + 2), -1, np.int32)
    actions[episodes, times] = recorded["action"]
    jobs = Job(pack_maps(maps, machine), poses, np.arange(len(maps)))
    shown, outcomes = jax.device_get(quick_jit(jax.vmap(episode))(jobs, actions))
    at_reset = jax.tree.map(lambda values: values[:, 0], shown)
    after = jax.tree.map(lambda values: values[episodes, times + 1], shown)
    return recorded, machine, at_reset, after, jax.tree.map(lambda values: values[episodes, times], outcomes)


def test_every_state_matches_overflows_included(name):
    recorded, _, _, after, _ = replay(name)
    for key in ("agent_state", "action_map", "dig_map"):
        np.testing.assert_array_equal(after[key], recorded[key], err_msg=key)


def test_every_reward_and_ending_matches(name):
    recorded, machine, _, after, outcomes = replay(name)
    error = abs(outcomes.score - recorded["reward"])
    # Upstream's rounding decides whether a machine exactly half its width from the axis is charged.
    other_side = abs(error - 0.4 * after["distance"] * machine.tile / 100)
    assert np.where(recorded["trench_tie"], np.minimum(error, other_side), error).max() <= 1e-6
    np.testing.assert_array_equal(outcomes.terminated, recorded["task_done"])
    np.testing.assert_array_equal(outcomes.terminated | outcomes.truncated, recorded["done"])


def test_every_observation_matches(name):
    recorded, _, at_reset, after, _ = replay(name)
    keys = [key.removeprefix("obs_") for key in recorded if key.startswith("obs_") and key != "obs_row"]
    assert set(keys) == set(after) - {"mask", "cone", "distance"}
    for key in keys:
        np.testing.assert_array_equal(
            after[key][recorded["obs_row"]], recorded[f"obs_{key}"], key, strict=True
        )
        if key != "do_preview":  # Upstream leaves it blank after an explicit reset.
            np.testing.assert_array_equal(at_reset[key], recorded[f"reset_{key}"], key, strict=True)


def test_every_mask_and_cone_matches(name):
    recorded, machine, _, after, _ = replay(name)
    samples = recorded["obs_row"]
    # Upstream always rules out a wheeled machine's anticlockwise turns.
    compared = [
        action for action, label in enumerate(machine.labels) if not label.startswith("anticlockwise_")
    ]
    np.testing.assert_array_equal(
        after["mask"][samples][:, compared], recorded["info_action_mask"][:, compared]
    )
    for row, cone in zip(samples, recorded["info_target_tiles"], strict=True):
        tiles, centre = after["cone"][row], after["agent_state"][row, :2]
        tiles = tiles[((tiles >= 0) & (tiles < machine.side)).all(1) & (tiles != centre).any(1)]
        np.testing.assert_array_equal(tiles @ [machine.side, 1], np.flatnonzero(cone))
