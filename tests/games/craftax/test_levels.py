import jax
import numpy as np
import pytest

pytest.importorskip("craftax.craftax_env")

from playloop.games.craftax import levels
from playloop.games.craftax.levels import COAL, DIAMOND, GRASS, IRON, RIPE_PLANT, STONE, TREE, WATER

CLASSIC, FULL = "Craftax-Classic-Symbolic-v1", "Craftax-Symbolic-v1"
KEYS = jax.random.split(jax.random.PRNGKey(0), 600)
PLAYER, LADDER, CENTRE = (24, 24), (20, 27), (slice(16, 32), slice(16, 32))
PATH = 7


def level_of(*blocks):
    surface = np.random.default_rng(0).choice(np.array(blocks, np.uint8), (48, 48))
    return levels.Level(surface, np.array([LADDER]), (), np.zeros(2, np.uint32))


@pytest.fixture(scope="module")
def children(make):
    """The surfaces of many children of one level, after a single edit each."""
    mutators = {
        name: jax.jit(jax.vmap(make(FULL, accel_mutation=name, num_edits=1).mutate_level, (0, None)))
        for name in ("swap", "swap_restricted")
    }
    return lambda name, level: np.asarray(mutators[name](KEYS, level).blocks)


def counts(surface):
    return np.bincount(surface.ravel(), minlength=17).tolist()


@pytest.mark.parametrize("mutation", ["swap", "swap_restricted"])
def test_a_swap_exchanges_a_central_tile_with_another(children, mutation):
    parent = level_of(*levels.SWAPPED)
    surfaces = children(mutation, parent)
    changed = surfaces != parent.blocks
    assert set(changed.sum((1, 2))) <= {0, 2} and changed.any((1, 2)).mean() > 0.8
    assert (changed[:, *CENTRE].any((1, 2)) == changed.any((1, 2))).all()
    assert all(counts(surface) == counts(parent.blocks) for surface in surfaces)


@pytest.mark.parametrize("mutation", ["swap", "swap_restricted"])
def test_swaps_spare_the_player_and_the_ladder_even_as_the_only_tiles_of_their_type(children, mutation):
    parent = level_of(TREE, STONE)
    parent.blocks[PLAYER], parent.blocks[LADDER] = GRASS, COAL
    surfaces = children(mutation, parent)
    assert (surfaces[:, *PLAYER] == GRASS).all() and (surfaces[:, *LADDER] == COAL).all()


def test_swap_adds_an_absent_type_in_the_centre_only(children):
    surfaces = children("swap", level_of(PATH))
    assert ((surfaces != PATH).sum((1, 2)) == 1).all() and (surfaces[:, *CENTRE] != PATH).any((1, 2)).all()
    assert (surfaces == RIPE_PLANT).sum() / len(KEYS) == pytest.approx(1 / 9, abs=0.04)


def test_swap_restricted_keeps_to_alike_types_and_picks_its_two_tiles_independently(children):
    parent = level_of(GRASS, TREE, STONE, COAL, IRON, DIAMOND, WATER)
    surfaces = children("swap_restricted", parent)
    cells = np.array([np.argwhere(surface != parent.blocks) for surface in surfaces])  # [child, 2 tiles, 2]
    pairs = parent.blocks[cells[..., 0], cells[..., 1]]
    plants = np.isin(pairs, (GRASS, TREE))
    assert WATER not in pairs and (plants[:, 0] == plants[:, 1]).all()
    assert plants.mean() == pytest.approx(2 / 6, abs=0.06)
    central = ((cells >= 16) & (cells < 32)).all(-1)
    apart = central.sum(1) == 1
    assert (
        abs(np.corrcoef(cells[apart][central[apart]][:, 0], cells[apart][~central[apart]][:, 0])[0, 1]) < 0.15
    )


def test_swap_restricted_skips_an_absent_type_and_looks_beyond_an_empty_centre(children):
    parent = level_of(GRASS, STONE)
    assert (children("swap_restricted", parent) == parent.blocks).all()

    parent = level_of(GRASS, TREE)
    parent.blocks[CENTRE] = PATH
    changed = children("swap_restricted", parent) != parent.blocks
    assert changed.any() and not changed[:, *CENTRE].any()


def test_num_edits_counts_the_swaps(make):
    child = make(FULL, num_edits=5).mutate_level(KEYS[0], level_of(PATH))
    assert (
        1
        < (child.blocks != PATH).sum()
        <= 5
        < (make(FULL).mutate_level(KEYS[0], level_of(PATH)).blocks != PATH).sum()
    )


@pytest.fixture(scope="module", params=[CLASSIC, pytest.param(FULL, marks=pytest.mark.slow)])
def noisy(make, request):
    """A game whose surface generator, left outside any larger program, compiles once."""
    game = make(request.param, accel_mutation="noise")
    game.edition.new_surface = jax.jit(game.edition.new_surface)
    return game


def test_a_key_always_gives_the_same_small_level(noisy):
    first, again, other = (noisy.generate_level(key) for key in (KEYS[0], KEYS[0], KEYS[1]))
    assert jax.tree.all(jax.tree.map(np.array_equal, first, again)) and (first.blocks != other.blocks).any()
    assert [angles.shape for angles in first.angles] == {
        (64, 64): [(5, 5), (5, 5), (9, 33), (17, 17)],
        (48, 48): [(4, 4), (4, 4), (7, 25), (13, 13)],
    }[first.blocks.shape]
    assert sum(leaf.nbytes for leaf in jax.tree.leaves(first)) < 7000


def test_noise_wraps_its_angles_and_keeps_a_likeness(noisy):
    parent = noisy.generate_level(KEYS[0])
    child = noisy.mutate_level(KEYS[1], parent)
    before, after = (np.concatenate([np.ravel(part) for part in level.angles]) for level in (parent, child))
    assert ((after > 0) & (after < 1)).all() and (abs(after - before) > 0.5).any()
    assert 0.19 < abs((after - before + 0.5) % 1 - 0.5).max() <= 0.2 + 1e-6

    def likeness(level):
        return np.mean(level.blocks == parent.blocks)

    relatives = np.mean([likeness(noisy.mutate_level(key, parent)) for key in KEYS[1:6]])
    strangers = np.mean([likeness(noisy.generate_level(key)) for key in KEYS[1:6]])
    assert strangers + 0.1 < relatives < 1


def test_an_episode_starts_on_the_levels_surface_whatever_its_key(noisy):
    level, start = noisy.generate_level(KEYS[0]), jax.jit(noisy.reset_to_level)
    state = jax.device_get(start(KEYS[1], level))
    assert jax.tree.all(jax.tree.map(np.array_equal, state, start(KEYS[2], level)))
    np.testing.assert_array_equal(noisy.edition.floor(state, "map"), level.blocks)
    assert level.blocks[tuple(state.player_position)] == GRASS and state.timestep == 0
    if len(level.ladders):
        assert (
            np.argwhere(state.item_map[0]).tolist()
            == level.ladders.tolist()
            == state.down_ladders[:1].tolist()
        )
        assert (state.light_map[0] == 1).all()
