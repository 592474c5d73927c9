import jax
import numpy as np
import pytest

KEY = jax.random.PRNGKey(0)
ALWAYS_LEGAL = 6  # noop, the four moves and do.


def at_work(edition, state, random):
    """`state` with stations, and in full Craftax the means to use them, far likelier than by chance."""
    blocks = edition.constants.BlockType
    names = (
        "GRASS",
        "GRASS",
        "WATER",
        "CRAFTING_TABLE",
        "FURNACE",
        "ENCHANTMENT_TABLE_FIRE",
        "ENCHANTMENT_TABLE_ICE",
    )
    common = [blocks[name].value for name in names if name in blocks.__members__]
    changes = {"map": random.choice(common, state.map.shape), "player_energy": random.integers(7, 10)}
    changes |= {"player_health": random.integers(8, 10), "player_food": 5, "player_drink": 5}
    if random.random() < 0.1:
        changes["player_position"] = (0, 0)
    if hasattr(state, "player_level"):
        changes |= {"player_mana": random.choice([1, 9]), "player_dexterity": 1, "player_strength": 1}
        changes |= {"player_level": random.integers(1, 8), "monsters_killed": random.integers(6, 10, 9)}
        changes |= {"player_intelligence": random.integers(4, 6)}
        changes["achievements"] = state.achievements | True  # A floor not yet credited would pay experience.
    return state.replace(
        **{name: np.asarray(value, getattr(state, name).dtype) for name, value in changes.items()}
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Craftax-Classic-Symbolic-v1", "Craftax-Symbolic-v1"])
def test_exactly_the_actions_that_the_package_treats_as_noop_are_masked(make, original, crowded_state, name):
    game, env = make(name, action_masks=True), original(name)
    masks, labels = jax.jit(game.masks), np.array(game.spec.heads["action"].labels)
    ever_legal = np.zeros(len(labels), bool)
    for seed in range(200):
        state = at_work(game.edition, crowded_state(game.edition, seed), np.random.default_rng(seed))
        legal, state = np.asarray(masks(state)["action"]), jax.device_put(state)
        actions = np.arange(len(labels), dtype=np.int32)
        results = [env.step(KEY, state, action, env.default_params)[1] for action in actions]
        contents = [[np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(result)] for result in results]
        acts = np.array([content != contents[0] for content in contents])
        if results[0].player_health < state.player_health:  # No mask can foresee a wound in this same step.
            acts &= legal | (labels != "rest")
        assert legal[0] and list(labels[acts & ~legal]) == []
        assert list(labels[ALWAYS_LEGAL:][(legal & ~acts)[ALWAYS_LEGAL:]]) == []
        ever_legal |= legal
    assert list(labels[~ever_legal]) == []
