import jax
import numpy as np
import pytest

from playloop.plugins import UserError

CLASSIC, FULL = "Craftax-Classic-Symbolic-v1", "Craftax-Symbolic-v1"
LEFT, RIGHT, UP, DOWN = 1, 2, 3, 4
STEPS = {LEFT: (0, -1), RIGHT: (0, 1), UP: (-1, 0), DOWN: (1, 0)}


@pytest.mark.parametrize(("name", "length", "most_bytes"), [(CLASSIC, 1345, 403), (FULL, 8268, 2382)])
def test_the_narrow_observation_holds_the_packages_whole_vector(
    make, crowded_state, flatten, name, length, most_bytes
):
    game = make(name)
    both = jax.jit(lambda state: (game.observe(state), game.edition.env.get_obs(state)))
    for seed in range(20):
        observation, vector = jax.device_get(both(crowded_state(game.edition, seed)))
        assert vector.shape == (length,)
        np.testing.assert_array_equal(flatten(game.spec, observation), vector)
    assert sum(array.nbytes for array in observation.values()) <= most_bytes


def test_in_the_egocentric_view_each_move_leads_to_the_tile_shown_that_way(make, crowded_state, monkeypatch):
    game, plain = make(CLASSIC, egocentric=True), make(CLASSIC)
    observe, observe_plain, sent = jax.jit(game.observe), jax.jit(plain.observe), []
    monkeypatch.setattr(
        game.edition.env,
        "step_env",
        lambda key, state, action, _: (sent.append(int(action)), state, 0, np.False_, {}),
    )
    for facing in STEPS:
        state = crowded_state(game.edition, 0).replace(player_direction=np.int32(facing))
        state.map[31:34, 31:34] = np.arange(2, 11).reshape(3, 3)
        shown = np.asarray(observe(state)["blocks"])
        assert sorted(shown.ravel()) == sorted(np.ravel(observe_plain(state)["blocks"][:, 1:-1]))
        for action in range(17):
            game.step(None, state, {"action": np.int32(action)})
            if action in STEPS:
                entered = state.map[tuple(state.player_position + STEPS[sent[-1]])]
                assert shown[tuple(np.add(3, STEPS[action]))] == entered + 1
                assert (sent[-1] == facing) == (action == UP)
            else:
                assert sent[-1] == action


def test_the_stock_term_follows_useful_wood_and_stone_and_is_unpaid_by_default(
    make, crowded_state, monkeypatch
):
    game = make(CLASSIC)
    world = crowded_state(game.edition, 0)

    def term(before, after):
        before, after = (
            world.replace(inventory=world.inventory.replace(wood=wood, stone=stone))
            for wood, stone in (before, after)
        )
        monkeypatch.setattr(game.edition.env, "step_env", lambda *_: (None, after, 0, np.False_, {}))
        return game.step(None, before, {"action": 0})[1].terms["stock"]

    assert [term((0, 0), (1, 0)), term((2, 1), (1, 0)), term((5, 3), (6, 4))] == [1, -2, 0]
    assert game.spec.reward_matrix.tolist() == [[1], [0]]


def test_the_crafter_score_is_taken_over_rates_not_over_episodes(make):
    game = make(CLASSIC)
    episodes = {name: np.zeros(2) for name in game.spec.metrics}
    episodes |= {"collect_wood/achieved": np.array([1.0, 1.0]), "eat_cow/achieved": np.array([0.0, 1.0])}
    summary = game.summarise(episodes)
    assert summary["crafter_score"] == pytest.approx((101 * 51) ** (1 / 22) - 1)
    assert (summary["achievements"], summary["eat_cow/achieved"]) == (1.5, 0.5)
    assert game.summarise({name: np.zeros(0) for name in episodes}) == {}


def test_symbolic_settings_are_refused_for_pixels(make):
    with pytest.raises(UserError, match="choose a Symbolic map"):
        make("Craftax-Pixels-v1", egocentric=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "shape"), [("Craftax-Classic-Pixels-v1", (63, 63, 3)), ("Craftax-Pixels-v1", (130, 110, 3))]
)
def test_pixels_are_the_packages_own_to_the_nearest_byte(
    make, original, crowded_state, monkeypatch, tmp_path, name, shape
):
    game = make(name)
    monkeypatch.setattr(game.edition.constants, "TEXTURE_CACHE_FILE", str(tmp_path / "theirs"))
    assert game.spec.observations["pixels"].shape == shape
    env = original(name)
    both = jax.jit(lambda state: (game.observe(state)["pixels"], env.get_obs(state)))
    for seed in range(5):
        ours, theirs = both(crowded_state(game.edition, seed))
        assert ours.dtype == np.uint8
        np.testing.assert_allclose(ours, 255 * theirs, rtol=0, atol=0.501)
