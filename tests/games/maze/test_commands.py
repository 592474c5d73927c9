from pathlib import Path

import pytest
from helpers import refusal, run, saved, train


def test_eval_scores_each_maze_of_a_users_file(tmp_path):
    (tmp_path / "mine.txt").write_text("Near:\n>G\n\nFar:\n>......G\n")
    result = run(
        "eval",
        game="maze",
        policy="scripted",
        maze_file=tmp_path / "mine.txt",
        time_limit=5,
        episodes=8,
        n_envs=2,
    )
    assert result["metrics"] == {"solved": 0.5, "Near/solved": 1, "Far/solved": 0}
    assert result["mean_score"] == pytest.approx((1 - 0.9 / 5) / 2)


def test_a_missing_maze_file_is_refused(tmp_path):
    assert "Cannot read" in refusal("eval", game="maze", policy="random", maze_file=tmp_path / "absent.txt")
    message = f"Cannot read {Path('~draft.txt').absolute()}"
    assert message in refusal("eval", game="maze", policy="random", maze_file="~draft.txt")


@pytest.mark.slow
def test_reference_trains_jaxueds_network_on_generated_mazes_only(tmp_path):
    result = train(
        tmp_path,
        game="maze",
        preset="reference",
        model_name="run",
        n_envs=2,
        num_updates=3,
        level_buffer_capacity=2,
    )
    convolution, heading, lstm = 27 * 16 + 16, 4 * 5, 4 * 256 * (9 * 16 + 5 + 256 + 1)
    assert result["parameters"] == convolution + heading + lstm + 2 * 257 * 32 + 33 * (7 + 1)
    assert list(result["metrics"]) == ["solved"]
    assert saved(tmp_path, "run").parts["levels"]["cycles"][1] > 0
