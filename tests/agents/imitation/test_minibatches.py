"""Which view is paired with which action, and that an epoch holds each step once."""

from types import SimpleNamespace

import numpy as np
import pytest

from playloop.agents.imitation import minibatches
from playloop.agents.imitation.demonstrations import Demonstrations
from playloop.agents.imitation.minibatches import Minibatches, Span, split
from playloop.agents.imitation.settings import CloningSettings
from playloop.demonstrating.recorder import Recorder
from playloop.plugins import Categorical, GameSpec, Vector, View
from playloop.plugins.contract import Step

GAME = SimpleNamespace(spec=GameSpec({"time": Vector((1,))}, {"act": Categorical(200)}))


def batches(folder, player="scripted", shape=(1, 16), **settings):
    """Two episodes of 100 steps, at 10 a second. Step t shows t, and its action is t."""
    with Recorder(folder, GAME, dict.fromkeys(("game", "map_name", "backend"), ""), player, 0.1) as recorder:
        for time in range(200):
            view, after = (View({"time": np.float32([[now]])}) for now in (time, time + 1))
            flags = np.array([[time % 100 == 99], [False], [True]])
            recorder.add(
                0, view, {"act": [time]}, Step(after, after, np.zeros((1, 1)), np.zeros(1), *flags, None)
            )
    spans = [Span(0, 0, 100), Span(1, 0, 100)]
    return Minibatches(
        Demonstrations(folder, GAME), spans, CloningSettings(**settings), shape, shape[0] > 1, 0
    )


def steps_of(epoch):
    """The time shown, the action and the previous action of each valid step."""
    rows = [
        (
            each.timestep.view.observation["time"][..., 0],
            each.actions["act"],
            each.timestep.previous_actions["act"],
        )
        for each in epoch
    ]
    return np.concatenate([np.stack(row, -1)[each.valid] for row, each in zip(rows, epoch, strict=True)]).T


@pytest.mark.parametrize(("player", "delay"), [("scripted", 0), ("human", 1)])
def test_small_pools_give_each_view_once_with_the_action_that_it_prompted(
    tmp_path, monkeypatch, player, delay
):
    monkeypatch.setattr(minibatches, "POOL_BYTES", 4 * 50)
    source = batches(tmp_path, player, reaction_seconds=0.2)
    times, actions, _ = steps_of(list(source.epoch(0)))
    assert sorted(times) == [time for time in range(200) if time % 100 < 100 - delay]
    assert (actions == times + delay).all()
    assert source._loaded[1].valid.size <= 64
    np.testing.assert_array_equal(
        steps_of(list(source.epoch(1))[7:]), steps_of(list(source.epoch(1, skip=7)))
    )


@pytest.mark.parametrize("hidden", [True, False])
def test_the_previous_action_tells_nothing_unless_asked_for(tmp_path, hidden):
    _, actions, previous = steps_of(list(batches(tmp_path, hide_previous_action=hidden).epoch(0)))
    assert np.mean(previous == actions - 1) == pytest.approx(0 if hidden else 1, abs=0.03)


def test_with_memory_each_lane_goes_on_from_one_minibatch_to_the_next(tmp_path):
    epoch = list(batches(tmp_path, shape=(10, 4)).epoch(0))
    actions = np.concatenate([each.actions["act"] for each in epoch])
    starts = np.concatenate([each.timestep.episode_start for each in epoch])
    assert starts[0].all() and starts.sum() == 4 and (np.diff(actions, axis=0) == 1).all()


def test_whole_episodes_are_held_out_unless_there_are_few():
    learnt, held = split([7] * 20, 0.1)
    assert held == [Span(4, 0, 7), Span(14, 0, 7)] and len(learnt) == 18
    assert split([50], 0.1) == ([Span(0, 0, 45)], [Span(0, 45, 50)])


@pytest.mark.parametrize("share", [0.01, 0.1, 0.3, 0.5])
def test_adding_episodes_holds_out_none_that_was_learnt(share):
    learnt = set()
    for count in range(5, 101):
        spans, held = split([7] * count, share)
        assert held and not learnt & set(held)
        learnt |= set(spans)
    assert len(held) == pytest.approx(100 * share)
