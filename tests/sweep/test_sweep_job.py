"""What a sweep's run does when it finds an earlier try of itself."""

import pytest

from playloop.sweep import job


@pytest.mark.parametrize(
    ("metric", "limits", "wanted"),
    [
        ("mean_score", [], "continue"),
        ("mean_score", [["max_minutes", 1, "sweep.toml"]], "overwrite"),
        ("steps_per_second", [], "overwrite"),
        ("seconds", [], "overwrite"),
    ],
)
def test_only_a_run_that_goes_by_the_clock_starts_again(monkeypatch, tmp_path, metric, limits, wanted):
    monkeypatch.setattr(job, "_run", lambda word, given, **flags: flags | {"stopped": "budget"})
    given = [["game", "tmaze", "sweep.toml"], *limits]
    assert job.train_and_score(str(tmp_path), "trial-001", given, None, metric)["if_output_exists"] == wanted
