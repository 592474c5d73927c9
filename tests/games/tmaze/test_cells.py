"""The cells' sizes, and their arithmetic against plain NumPy on one example at a time."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from playloop.games.tmaze.game import DirectionalMaze, PlainMaze
from playloop.models.policy import Policy
from playloop.models.recurrent.composed import compose
from playloop.models.recurrent.factorise import cp_factors
from playloop.models.recurrent.names import CELLS
from playloop.models.settings import NetworkSettings
from playloop.models.timestep import blank_timestep
from playloop.plugins import GameSpec, Image, Spatial, UserError

TUCKER = {"action_factors": 2, "out_factors": 3, "in_factors": 4}
SIZES = TUCKER | {"factors": 5, "num_experts": 3, "gating_network": (7,), "gate_size": 5}
FEATURES, ACTIONS, UNITS = 3, 4, 6


def network(cell, units=UNITS, **sizes):
    return NetworkSettings(
        network="mlp", tower_sizes=(), keras_cell=False, memory=cell, memory_size=units, **sizes
    )


def deep(width, layers=1):
    return {"deepaction": True, "internal_a": width, "internal_a_layers": layers}


def count(spec, cell, units, sizes):
    return Policy(spec, network(cell, units, **sizes), q_network=True).model.count_params()


ADD, MUL, REST = 6 * (3 + 4 + 6 + 1), 4 * 6 * (3 + 6 + 1), 6 + 4 * (6 + 1)  # An RNN's; a GRU has three times.


@pytest.mark.parametrize(
    ("cell", "units", "sizes", "wanted"),
    [
        ("MARNN", 6, {}, 274),
        # The paper's table.
        ("gru", 6, {}, 214),
        ("AAGRU", 6, {}, 286),
        ("MAGRU", 6, {}, 754),
        ("FacMAGRU", 6, {"factors": 21}, 757),
        ("AAGRU", 6, deep(4), 306),
        ("rnn", 20, {}, 584),
        ("AARNN", 20, {}, 664),
        ("MARNN", 20, {}, 2024),
        ("FacMARNN", 20, {"factors": 40}, 2064),
        ("AARNN", 20, deep(4), 684),
        # From the formulas.
        ("rnn", 6, {}, 94),
        ("AARNN", 6, {}, 118),
        ("lstm", 6, {}, 280),
        ("AALSTM", 6, {}, 376),
        ("MALSTM", 6, {}, 1000),
        ("CaddRNN", 6, {}, 360),
        ("CaddGRU", 6, {}, 1008),
        ("CsoftmaxElRNN", 6, {}, 370),
        ("CcatRNN", 6, {}, 196),
        ("CcatGRU", 6, {}, 520),
        ("MixRNN", 6, {"num_experts": 3}, 289),
        ("FacTucMARNN", 6, TUCKER, 144),
        ("FacTucMAGRU", 6, TUCKER, 228),
        ("MARNN", 6, deep(3), 229),
        ("AARNN", 6, deep(8, 2), 254),
        ("CaddAAGRU", 6, {}, 2 * 3 * ADD + 2 + REST),
        ("CaddMAGRU", 6, {}, 2 * 3 * MUL + 2 + REST),
        ("CaddElRNN", 6, {}, ADD + MUL + 12 + REST),
        ("CaddElGRU", 6, {}, 3 * (ADD + MUL) + 12 + REST),
        ("CsoftmaxElGRU", 6, {}, 3 * (ADD + MUL) + 12 + REST),
        ("MixGRU", 6, {"num_experts": 2}, 2 * (3 * ADD + 1) + REST),
        ("MixElRNN", 6, {"num_experts": 2}, 2 * (ADD + 6) + REST),
        ("MixElGRU", 6, {"num_experts": 2}, 2 * (3 * ADD + 6) + REST),
        ("AGMoERNN", 6, {"num_experts": 2, "gating_network": (5,)}, 2 * ADD + 14 * 5 + 6 * 2 + REST),
        ("AGMoEGRU", 6, {"num_experts": 2, "gating_network": ()}, 2 * 3 * ADD + 14 * 2 + REST),
        ("ActionGatedRNN", 6, {"gate_size": 5}, 2 * 5 * 14 + 6 * 5 + REST),
        ("GAIARNN", 6, {"gate_size": 5}, 5 * 15 + 6 * 5 + REST),
    ],
)
def test_parameter_counts_on_the_plain_maze(cell, units, sizes, wanted):
    assert count(PlainMaze.spec, cell, units, sizes) == wanted


@pytest.mark.parametrize(
    ("cell", "units", "sizes", "wanted"),
    [
        ("gru", 17, {}, 1142),
        ("AAGRU", 17, {}, 1295),
        ("MAGRU", 10, {}, 1303),
        ("rnn", 30, {}, 1143),
        ("AARNN", 30, {}, 1233),
        ("MARNN", 18, {}, 1263),
        ("FacMAGRU", 15, {"factors": 17}, 1320),
        ("FacMARNN", 25, {"factors": 15}, 1018),
        ("AAGRU", 15, deep(8), 1310),
        ("AARNN", 25, deep(15), 1263),
    ],
)
def test_parameter_counts_on_the_directional_maze(cell, units, sizes, wanted):
    assert count(DirectionalMaze.spec, cell, units, sizes) == wanted


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum(0)


def terms(name, layer, o, a, h):
    """u + c and v, as the paper writes them: matrices act from the left."""

    def matrix(attribute, owner=layer):
        return getattr(owner, attribute).numpy().T

    if name in ("gated", "action_gated"):
        if name == "gated":
            content, gate = (sum(terms("additive", part, o, a, h)) for part in (layer.content, layer.gate))
        else:
            content = sum(terms("plain", layer.content, o, a, h))
            gate = matrix("from_action", layer.gate) @ a + matrix("bias", layer.gate)
        return matrix("projection") @ (sigmoid(gate) * content), 0
    if name == "action_update":
        u, v = terms("additive", layer.others, o, a, h)
        z = matrix("from_action", layer.update) @ a + matrix("bias", layer.update)
        return np.r_[u[:UNITS], z, u[UNITS:]], np.r_[v[:UNITS], 0 * z, v[UNITS:]]
    u, v, b = matrix("from_features"), matrix("from_hidden"), matrix("bias")
    if name == "plain":
        return u @ o + b, v @ h
    if name == "multiplicative":
        us, vs = np.split(u, len(a), axis=1), np.split(v, len(a), axis=1)
        return sum(a[k] * us[k] @ o for k in range(len(a))) + b @ a, sum(
            a[k] * vs[k] @ h for k in range(len(a))
        )
    d = matrix("from_action")
    if name == "additive":
        return u @ o + d @ a + b, v @ h
    p = matrix("projection")
    if name == "factored":
        return p @ ((u @ o) * (d @ a)) + b @ a, p @ ((v @ h) * (d @ a))
    m = sum(gain * core for gain, core in zip(d @ a, np.split(matrix("core"), len(d), axis=1), strict=True))
    return p @ m @ u @ o + b @ a, p @ m @ v @ h


def apply_kind(kind, u, v, state):
    if kind == "rnn":
        return np.array([np.tanh(u + v)])
    if kind == "gru":
        (u1, u2, u3), (v1, v2, v3) = np.split(u, 3), np.split(v, 3)
        z = sigmoid(u2 + v2)
        return np.array([(1 - z) * np.tanh(u3 + sigmoid(u1 + v1) * v3) + z * state[0]])
    g1, g2, g3, g4 = np.split(u + v, 4)
    m = sigmoid(g2) * state[1] + sigmoid(g1) * np.tanh(g3)
    return np.array([sigmoid(g4) * np.tanh(m), m])


def next_state(name, layer, o, a, state):
    """`state` is `[parts, H]`."""
    kind, encodings, combination, experts = CELLS[name]

    def one(cell, encoding, kind=kind, state=state, own=slice(None)):
        return apply_kind(kind, *terms(encoding, cell.encoding, o, a, state[0]), state[:, own])

    if combination is None:
        return one(layer, encodings[0])
    pairs = list(zip(layer.cells, encodings * (3 if experts else 1), strict=True))
    if combination == "chained":
        return one(*pairs[1], state=one(*pairs[0], kind="rnn"))
    if combination == "halves":
        return np.hstack([one(*pairs[0], own=slice(UNITS // 2)), one(*pairs[1], own=slice(UNITS // 2, None))])
    if combination == "gated":
        (w1, b1), (w2, b2) = (dense.get_weights() for dense in layer.network)
        shares = softmax(np.maximum(np.r_[state[0], o, a] @ w1 + b1, 0) @ w2 + b2)
    else:
        weights = layer.mixture.numpy()
        shares = softmax(weights) if combination == "softmax_units" else weights / weights.sum(0)
    return sum(share * one(*pair) for share, pair in zip(shares, pairs, strict=True))


def scrambled(layer, random):
    for weight in layer.weights:
        low = 0.5 if weight.name == "mixture" else -0.7
        weight.assign(random.uniform(low, low + 1.4, weight.shape))
    return layer


@pytest.mark.parametrize("name", CELLS)
def test_a_step_is_what_numpy_makes_it(name):
    random = np.random.default_rng(0)
    layer = scrambled(compose(network(name, **SIZES), FEATURES, ACTIONS), random)
    # Actions that are not one-hot, as deep action's are not.
    o, a = random.normal(size=(5, FEATURES)), random.random((5, ACTIONS))
    state = random.normal(size=(1 + (CELLS[name].kind == "lstm"), 5, UNITS))
    output, after = layer(
        np.float32(o), list(map(tf.constant, np.float32(state))), tf.constant(np.float32(a))
    )
    wanted = np.stack([next_state(name, layer, o[i], a[i], state[:, i]) for i in range(5)], axis=1)
    assert_allclose(after, wanted, atol=2e-5)
    assert_allclose(output, wanted[0], atol=2e-5)


def test_deep_action_replaces_the_action_alone():
    random = np.random.default_rng(1)
    layer = scrambled(compose(network("MAGRU", **deep(5, 2)), FEATURES, ACTIONS), random)
    o, a, state = random.normal(size=FEATURES), np.eye(ACTIONS)[2], random.normal(size=(1, UNITS))
    code = a
    for kernel, bias in (dense.get_weights() for dense in layer.network):
        code = np.maximum(code @ kernel + bias, 0)
    assert code.any()
    output, _ = layer(np.float32([o]), [tf.constant(state, tf.float32)], tf.constant([a], tf.float32))
    assert_allclose(output, next_state("MAGRU", layer.cell, o, code, state), atol=2e-5)


def test_start_values():
    def largest(weight):
        return np.abs(weight.numpy()).max()

    cell = compose(network("MALSTM", 20), 30, ACTIONS).encoding
    assert 0.98 < largest(cell.from_features) / np.sqrt(6 / (30 + 80)) <= 1
    assert_allclose(cell.bias, np.tile(np.repeat([0, 1, 0, 0], 20), (ACTIONS, 1)))
    for style, fans in ("standard", 40 + 60), ("ignore", 60):
        cell = compose(network("FacMAGRU", 20, factors=40, init_style=style), 3, ACTIONS).encoding
        assert 0.98 < largest(cell.projection) / np.sqrt(6 / fans) <= 1


def test_the_tensor_style_starts_near_a_multiplicative_cells_scale():
    cell = compose(network("FacMARNN", 20, factors=80, init_style="tensor"), 3, ACTIONS).encoding
    tensor = np.einsum(
        "af,hf,fg->ahg", *(w.numpy() for w in (cell.from_action, cell.from_hidden, cell.projection))
    )
    assert tensor.std() == pytest.approx(np.sqrt(6 / 40 / 3), rel=0.1)


def test_cp_recovers_a_tensor_of_low_rank():
    random = np.random.default_rng(0)
    true, start = ([random.normal(size=(size, 2)) for size in (4, 5, 6)] for _ in range(2))
    tensor = np.einsum("if,jf,kf->ijk", *true)
    assert_allclose(np.einsum("if,jf,kf->ijk", *cp_factors(tensor, start)), tensor, atol=0.05)


@pytest.mark.parametrize(("name", "length"), [("MALSTM", 4), ("AGMoEGRU", 18)], ids=["unrolled", "looped"])
def test_a_sequence_gives_what_its_steps_give_from_the_learnt_first_state(name, length):
    spec, random = PlainMaze.spec, np.random.default_rng(0)
    policy = Policy(spec, network(name, **SIZES), q_network=True)
    scrambled(policy.model, random)
    cell = next(layer.cell for layer in policy.model.layers if hasattr(layer, "cell"))
    timestep = blank_timestep(spec, length * 2)
    signals, actions, starts = (
        timestep.view.observation["signal"],
        timestep.previous_actions["action"],
        timestep[2],
    )
    signals[:], actions[:], starts[:] = (
        random.integers(2, size=signals.shape),
        random.integers(1, 4, 2 * length),
        False,
    )
    starts[[1, 4]] = True
    first = random.normal(size=(2, policy.memory_size)).astype(np.float32)

    wanted = list(first)
    for signal, action, start in zip(signals, actions, starts, strict=True):
        state, action = (policy.first_state.numpy(), 0) if start else (wanted[-2], action)
        wanted.append(next_state(name, cell, signal, np.eye(4)[action], state.reshape(-1, UNITS)).ravel())
    assert_allclose(policy.q_values(timestep, first)[1], wanted[2:], atol=1e-4)
    assert_allclose(policy.predict(timestep, first).memory, wanted[-2:], atol=1e-4)


def test_a_cell_that_reads_actions_needs_a_categorical_head():
    spec = GameSpec({"board": Image((4, 4, 1))}, {"cell": Spatial((4, 4))})
    with pytest.raises(UserError, match="Choose --memory gru"):
        Policy(spec, network("MAGRU"))
