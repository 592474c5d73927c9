"""curve.csv, and the runs and plot commands, on runs that are written here without training."""

import shutil
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from helpers import ROOT, call, refusal, run

from playloop.runs import curve, plot
from playloop.runs.checkpoints import Checkpoint
from playloop.runs.run_folder import RunFolder


def write_run(output_dir, name, scores=(1, 2, 3), conditions=None, **changes):
    """Each score is that of 10 episodes in 100 steps."""
    settings = {"game": "maze", "map_name": "Maze", "backend": "sim", "agent_mode": "ppo", "seed": 0}
    settings |= {"learning_rate": 0.1, "precision": "auto", "xla": "auto"} | changes
    folder, conditions = RunFolder(output_dir / "models" / name), conditions or {}
    folder.path.mkdir(parents=True)
    folder.begin(settings, 0)
    curve.rewind(folder, output_dir, settings["backend"], 0)
    words = "".join(f"{word} {fact}" for fact, word in conditions.items())
    for count, score in enumerate(scores, start=1):
        curve.append(
            folder, curve.Point(100 * count, 10 * count, count, score, 10, words, settings["backend"])
        )
    header = {"steps": 100 * len(scores), "episodes": 10 * len(scores), "mean_score": scores[-1]}
    header |= {
        "settings": settings,
        "specs": {},
        "compute": ["", "", False],
        "run_id": "",
        "best_score": None,
    }
    header |= {"rollouts": 0, "updates": 0, "evaluations": 0, "conditions": conditions}
    folder.save(Checkpoint(header, {"weights": {"w": np.zeros(1)}, "episodes": {"e": np.zeros(1)}}), keep=1)
    return folder


def test_runs_lists_each_with_what_sets_it_apart_from_others_of_its_game(tmp_path):
    write_run(tmp_path, "a")
    write_run(tmp_path, "[b]", scores=(5, 7), learning_rate=0.2)
    write_run(tmp_path, "theirs", game=str(tmp_path / "absent.py"), seed=9, conditions={"clock": "stepped"})
    shutil.copytree(ROOT / "tests" / "stored_runs" / "format_1", tmp_path / "models" / "released")
    (write_run(tmp_path, "broken").path / "checkpoint-000000000300.npz").write_text("")
    (tmp_path / "models" / "notes").mkdir()

    runs = {one.pop("model_name"): one for one in run("runs", output_dir=tmp_path)["runs"]}
    differs = {name: one["differs"] for name, one in runs.items()}
    assert differs == {
        "a": {"learning_rate": 0.1},
        "[b]": {"learning_rate": 0.2},
        "theirs": {},
        "released": {},
    }
    assert (runs["[b]"]["steps"], runs["[b]"]["mean_score"], runs["released"]["steps"]) == (200, 7, 30_720)
    _, out, err = call("runs", output_dir=tmp_path)
    assert "[b]" in out and "sim, stepped clock" in out and "learning_rate=0.2" in out
    assert "Leaving out broken" in err
    assert run("runs", output_dir=tmp_path / "nowhere") == {"runs": []}


def test_plot_draws_the_median_and_quartiles_of_runs_that_differ_only_in_their_seed(tmp_path):
    for seed, height in enumerate((0, 10, 20, 30, 1000)):
        write_run(tmp_path, f"study-seed{seed}", scores=[height, height + 1, height + 2], seed=seed)
    write_run(tmp_path, "_a, $b$", learning_rate=0.2)
    write_run(tmp_path, "again")
    write_run(
        tmp_path, "desk", backend="window", conditions={"clock": "real"}, game="desk.toml", map_name="desk"
    )
    picture = tmp_path / "new" / "curves.svg"
    names = "study", "_a, $b$", "-o", picture, "study-seed0", "ag*", tmp_path / "models" / "desk"
    study, other, again, desk = run("plot", *names, output_dir=tmp_path)["curves"]

    assert (len(study["runs"]), again["runs"], desk["game"]) == (5, ["again"], "desk.toml")
    ends = [(study[line][0], study[line][-1]) for line in ("x", "lower_quartile", "median", "upper_quartile")]
    assert ends == [(100, 300), (10, 12), (20, 22), (30, 32)]
    assert other["median"] == [1, 2, 3]
    assert {
        "study (ppo; sim backend; 5 seeds; learning_rate=0.1)",
        "_a, $b$ (ppo; sim backend; learning_rate=0.2)",
        "desk (ppo; window backend, real clock)",
        "Steps",
    } <= set(ET.parse(picture).getroot().itertext())


def test_a_gymnasium_game_has_one_panel_however_it_was_passed_and_each_study_one_curve(tmp_path):
    for name, game in (("first", "gym:ALE/Pong-v5"), ("second", "gym:@ALE/Pong-v5")):
        for seed in (0, 1):
            write_run(tmp_path, f"{name}-seed{seed}", game=game, map_name="ALE-Pong-v5", seed=seed)
    curves = run("plot", "first", "second", "-o", tmp_path / "a.svg", output_dir=tmp_path)["curves"]
    assert [(one["game"], len(one["runs"])) for one in curves] == [("gym:ALE/Pong-v5", 2)] * 2


def test_smoothing_weighs_each_row_by_its_episodes():
    rows = [(1, 1, 0.0), (2, 10, 10.0), (1000, 11, 4.0)]
    steps, means = plot.smooth([curve.Point(*row[:2], 0, row[2], 0, "", "sim") for row in rows], "steps")
    assert (list(steps), list(means)) == ([2, 1000], [9, 4])


@pytest.mark.parametrize(
    ("words", "message"),
    [((), "Name the runs"), (("rum",), "Did you mean 'run'"), (("run", "-o", "a.gif"), "must end with .png")],
)
def test_plot_names_what_is_wrong(tmp_path, words, message):
    write_run(tmp_path, "run")
    assert message in refusal("plot", *words, output_dir=tmp_path)


@pytest.mark.parametrize("cut", range(2, 22, 3))
def test_a_row_that_a_kill_cut_short_is_dropped(tmp_path, cut):
    folder = write_run(tmp_path, "run", scores=(1, 2, 34567))
    folder.curve_file.write_bytes(folder.curve_file.read_bytes()[:-cut])
    assert [point.score for point in curve.rewind(folder, tmp_path, "sim", 300)] == [1, 2]
    assert folder.curve_file.read_text().endswith(",sim\n")


def test_a_curve_that_a_spreadsheet_saved_reads_the_same_or_is_named(tmp_path):
    folder = write_run(tmp_path, "run")
    text, points = folder.curve_file.read_text(), curve.read(folder, tmp_path, "sim")
    folder.curve_file.write_text(text.replace("sim\n", "\n") + ",,,,,,\n  \n")
    assert [point.score for point in curve.read(folder, tmp_path, "sim")] == [1, 2, 3]
    folder.curve_file.write_bytes(text.strip().replace("\n", "\r\n").encode("utf-8-sig"))
    assert curve.read(folder, tmp_path, "sim") == points
    assert curve.rewind(folder, tmp_path, "sim", 200) == curve.read(folder, tmp_path, "sim") == points[:2]

    for data in (text.replace(",", ";").encode(), text.encode("utf-16")):
        folder.curve_file.write_bytes(data)
        assert "curve.csv is not as Playloop wrote it" in refusal("plot", "run", output_dir=tmp_path)
    curve.rewind(folder, tmp_path, "sim", 300)
    assert (folder.path / "curve.csv.damaged").read_bytes() == data
