"""Arguments that depend on the choice that uses them."""

import json
import runpy

import numpy as np
import pytest
import tensorflow as tf
from helpers import ROOT, TOYS, charts, refusal, run, train

from playloop.models.conditioning import leaders
from playloop.models.policy import Policy
from playloop.models.settings import NetworkSettings
from playloop.models.timestep import blank_timestep
from playloop.plugins import Categorical, GameSpec, UsedBy, Vector

VERBS = ROOT / "tests" / "models" / "verbs.py"


def test_an_argument_of_an_argument_has_the_first_head_as_its_leader():
    heads = {
        "verb": Categorical(2),
        "tool": Categorical(2, used_by=UsedBy("verb", (1,))),
        "force": Categorical(2, used_by=UsedBy("tool", (0,))),
        "other": Categorical(2),
    }
    assert leaders(GameSpec({"x": Vector((1,))}, heads)) == {"tool": "verb", "force": "verb"}


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("verbs")
    run("demonstrate", game=VERBS, policy="scripted", episodes=200, out_path=folder / "shown")
    flags = {
        "game": VERBS,
        "demonstrations": folder / "shown",
        "network": "attention",
        "clone_batch_size": 64,
    }
    train(folder, model_name="run", agent_mode="clone", total_steps=16_384, condition_arguments=True, **flags)
    return {"output_dir": folder, "model_name": "run"}


def test_a_clone_points_where_the_verb_that_it_drew_needs(clone):
    """The teacher picks either verb by chance, so a cell chosen without knowing it scores 5 of 10."""
    assert run("eval", episodes=64, **clone)["mean_score"] > 9


def test_an_export_answers_the_verb_that_is_given_or_drawn(clone):
    folder, count = clone["output_dir"] / "export", 200
    run("export", out_path=folder, **clone)
    assert json.loads((folder / "policy.json").read_text())["heads"]["verb"]["given"] == "given_verb"
    model, board = tf.saved_model.load(str(folder / "saved_model")), np.zeros((count, 4, 6), np.uint8)
    cells = np.array([7, 22])
    board.reshape(count, -1)[:, cells] = 1, 2
    given, seed = np.arange(count, dtype=np.int32) % 2, {"seed": np.int32([1, 2])}
    for told in (
        model.serve({"observation_board": board, "given_verb": given}),
        model.sample({"observation_board": board, "given_verb": given} | seed),
    ):
        assert np.array_equal(told["action_verb"], given)
        assert np.mean(told["action_cell"] == cells[given]) > 0.9
    drawn = model.sample({"observation_board": board, "given_verb": 0 * given - 1} | seed)
    assert 0.2 < np.mean(drawn["action_verb"]) < 0.8
    assert np.mean(drawn["action_cell"] == cells[drawn["action_verb"]]) > 0.9


@pytest.mark.parametrize("backend", ["sim", pytest.param("host", marks=pytest.mark.slow)])
def test_ppo_learns_from_the_distributions_that_acted(clone, tmp_path, backend):
    """With one gradient step on each rollout, any other argument's probability would show in the KL."""
    start = clone["output_dir"] / "models" / "run"
    flags = {"ppo_epochs": 1, "num_minibatches": 1, "n_envs": 8, "num_steps": 8, "total_steps": 128}
    train(tmp_path, game=VERBS, backend=backend, model_name="run", init_from=start, agent_mode="ppo", **flags)
    assert max(event.value for event in charts(tmp_path, "run").Scalars("policy/approximate_kl")) < 1e-6


def test_the_verb_that_was_led_with_is_played_whatever_a_second_draw_would_give():
    """The two draws may be compiled differently, and XLA makes other random numbers from a seed."""
    spec = runpy.run_path(VERBS)["Verbs"].spec
    policy, timestep = (
        Policy(spec, NetworkSettings("mlp", condition_arguments=True)),
        blank_timestep(spec, 64),
    )
    memory, seeds = policy.first_memory(64), np.int32([[1, 2], [3, 4]])
    given = policy.lead(timestep, memory, seeds)
    decision = policy.choose(policy.outputs(timestep, memory, given=given), {}, seeds + 9, given)
    assert np.array_equal(decision.actions["verb"], given["verb"])


def test_it_is_refused_where_it_would_do_nothing(tmp_path):
    flags = {"game": TOYS, "condition_arguments": True, "output_dir": tmp_path}
    assert "no head of this game is used by another" in refusal(map_name="recall", **flags)
    assert "values each head by itself" in refusal(map_name="pointing", agent_mode="dqn", **flags)
