"""Which episodes count towards the score."""

import numpy as np

from playloop.agents.contract import Outcomes
from playloop.play.episodes import EpisodeCounter
from playloop.plugins.specs import Categorical, GameSpec, Vector

SPEC = GameSpec({"x": Vector((1,))}, {"key": Categorical(2)})


def rollout(starts, ends, valid=(1, 1, 1, 1)):
    """Four steps of one game, each worth a point."""
    starts, ends, valid = (np.array(flags, bool)[:, None] for flags in (starts, ends, valid))
    terms, score = np.ones((4, 1, len(SPEC.terms))), np.ones((4, 1))
    return Outcomes(starts, terms, score, ends, np.zeros((4, 1), bool), valid, np.zeros((4, 1, 0)))


def test_neither_piece_of_an_episode_that_ran_on_during_learning_is_scored():
    counter = EpisodeCounter(SPEC, 1)
    first = rollout(starts=(1, 0, 0, 1), ends=(0, 0, 1, 0))
    first.mark_unattended(rejoined=False, cut=np.array([True]))
    assert first.truncated[-1, 0] and counter.add(first).score.tolist() == [3]

    second = rollout(starts=(1, 0, 1, 0), ends=(0, 1, 0, 1), valid=(0, 1, 1, 1))
    second.mark_unattended(rejoined=True, cut=np.array([False]))
    assert counter.add(second).score.tolist() == [2]
