"""Sweeps. Most put a formula in the place of training; the last ones train in real processes."""

import csv
import json
import math
import re
import signal
from pathlib import Path

import psutil
import pytest
from helpers import ROOT, TOYS, call, refusal, run, saved, spawn
from optuna.distributions import FloatDistribution, IntDistribution
from screen.toy import is_running, wait_for
from tensorboard.backend.event_processing import data_provider, plugin_event_multiplexer
from tensorboard.context import RequestContext
from tensorboard.plugins.base_plugin import TBContext
from tensorboard.plugins.hparams import api_pb2, backend_context, list_session_groups

from playloop.config.commands import COMMANDS
from playloop.config.flags import from_values
from playloop.config.resolution import resolve
from playloop.sweep import command, job
from playloop.sweep.runner import RunFailed
from playloop.sweep.space import size

SHAPES = json.dumps(str(Path(__file__).with_name("shapes.py")))
QUICK = 'precision = "float32"\nxla = "off"\nclip_minutes = 0'


@pytest.fixture
def write(tmp_path):
    def write(search, top="", settings="", game=SHAPES):
        (tmp_path / "study.toml").write_text(
            f"{top}\n[settings]\ngame = {game}\n{settings}\n[search]\n{search}\n"
        )
        return "sweep", tmp_path / "study.toml", f"--output_dir={tmp_path}"

    return write


@pytest.fixture
def formula(monkeypatch):
    """Scores best at a learning rate of 0.001, and one more for each of the seed. `faults` go by a run's name."""

    def finish_run(plan, name, given):
        if fault := finish_run.faults.pop(name, None):
            raise fault
        values = finish_run.runs[name] = resolve(COMMANDS["train"], given).values
        score = values["seed"] - (math.log10(values["learning_rate"]) + 3) ** 2
        return {"seed": values["seed"], "mean_score": score, "metrics": {"height": values["discount"]}}

    finish_run.runs, finish_run.faults = {}, {}
    monkeypatch.setattr(command, "finish_run", finish_run)
    return finish_run


def rows(result):
    with Path(result["folder"], "results.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def points(result):
    return [trial["settings"] for trial in sorted(result["trials"], key=lambda trial: trial["trial"])]


def dashboard(folder):
    """The rows that TensorBoard's own HParams backend would serve."""
    events = plugin_event_multiplexer.EventMultiplexer().AddRunsFromDirectory(str(folder))
    events.Reload()
    context = backend_context.Context(
        TBContext(data_provider=data_provider.MultiplexerDataProvider(events, str(folder)))
    )
    request = api_pb2.ListSessionGroupsRequest(allowed_statuses=api_pb2.Status.values(), slice_size=100)
    return list_session_groups.Handler(RequestContext(), context, "", request).run().session_groups


def test_a_grid_runs_every_point_with_every_seed_and_passes_over_a_failure(write, formula):
    sweep = write(
        "LR = [1e-2, 1e-3]\ntower_sizes = [[8], [8, 4]]\nreward_weights.score = [2]",
        "seeds = [1, 3]",
        "network = 'mlp'",
    )
    formula.faults["trial-002-seed-3"] = RunFailed("=It broke.")
    result = run(*sweep, total_steps=96)
    assert [
        (values["learning_rate"], values["tower_sizes"], values["seed"]) for values in formula.runs.values()
    ] == [
        (0.01, (8,), 1),
        (0.01, (8,), 3),
        (0.01, (8, 4), 1),
        *((0.001, sizes, seed) for sizes in ((8,), (8, 4)) for seed in (1, 3)),
    ]
    assert all(
        (values["total_steps"], values["reward_weights"]) == (96, {"score": 2})
        for values in formula.runs.values()
    )
    assert [(trial["trial"], trial["mean"]) for trial in result["trials"]] == [
        (3, 2),
        (4, 2),
        (1, 1),
        (2, None),
    ]
    assert result["best"]["deviation"] == pytest.approx(2**0.5)

    table = rows(result)
    assert [row["state"] for row in table] == ["complete", "failed", "complete", "complete"]
    assert [table[1][name] for name in ("tower_sizes", "seed_1", "seed_3", "error")] == [
        "8,4",
        "0.0",
        "",
        "'=It broke.",
    ]
    assert table[0]["scored_on"] == "board on random views"
    groups = dashboard(Path(result["folder"], "summaries"))
    assert [group.hparams["learning_rate"].number_value for group in groups] == [0.01, 0.01, 0.001, 0.001]
    means = [
        [value.value for value in group.metric_values if value.name.tag == "sweep/mean_score"]
        for group in groups
    ]
    assert means == [[1], [], [2], [2]]
    assert groups[1].sessions[0].status == api_pb2.STATUS_FAILURE

    formula.runs.clear()
    assert "Trial 2 failed: =It broke." in call(*sweep, total_steps=96)[1]
    assert not formula.runs
    assert "another total_steps" in refusal(*sweep)
    result = run(*sweep, total_steps=96, retry_failed=True)
    assert list(formula.runs) == ["trial-002-seed-1", "trial-002-seed-3"]
    assert [row["state"] for row in rows(result)] == ["complete"] * 4


@pytest.mark.parametrize("method", ["random", "tpe"])
def test_a_broken_search_goes_on_as_an_unbroken_one(method, write, formula):
    search = "lr = { low = 1e-5, high = 0.1, log = true }\nppo_epochs = { min = 2, max = 8, step = 3 }"
    sweep = write(search, f'method = "{method}"\ntrials = 6' + "\nstartup_trials = 3" * (method == "tpe"))
    whole = run(*sweep, name="whole")
    formula.faults["trial-005"] = KeyboardInterrupt()
    broken = run(*sweep)
    assert (broken["stopped"], rows(broken)[-1]["state"]) == ("signal", "unfinished")
    with Path(broken["folder"], "study.jsonl").open("a") as journal:
        journal.write('{"op_code": 4, "work')
    assert points(run(*sweep)) == points(whole)
    assert {point["ppo_epochs"] for point in points(whole)} <= {2, 5, 8}
    assert points(run(*sweep, trials=7))[:6] == points(whole)
    assert points(run(*sweep, name="other", sampler_seed=1, trials=1))[0] != points(whole)[0]


def test_tpe_closes_in_on_the_best(write, formula):
    sweep = write("lr = { low = 1e-9, high = 1, log = true }", 'method = "tpe"\ntrials = 30')
    misses = [abs(math.log10(point["learning_rate"]) + 3) for point in points(run(*sweep))]
    # By chance the median would be 2.25.
    assert sorted(misses[15:])[7] < 1


def test_a_small_space_is_tried_once_and_a_games_metric_can_be_minimized(write, formula):
    sweep = write(
        "gamma = { low = 0.1, high = 0.4, step = 0.1 }",
        'method = "TPE"\nmetric = "height"\ngoal = "minimize"',
    )
    assert [trial["mean"] for trial in run(*sweep, startup_trials=1)["trials"]] == [0.1, 0.2, 0.3, 0.4]


def test_the_widest_ranges_are_counted_and_drawn_from(write, formula):
    sweep = write("total_steps = { low = 1, high = 1e15 }", 'method = "tpe"\ntrials = 3\nstartup_trials = 1')
    assert len({point["total_steps"] for point in points(run(*sweep))}) == 3
    wide = dict.fromkeys(range(30), IntDistribution(1, 10**15))
    assert (size(wide), size(wide | {"lr": FloatDistribution(0, 1)})) == (10**450, math.inf)


def test_a_file_as_people_save_it(tmp_path, formula):
    path = tmp_path / "mes essais" / "café 1.TOML"
    path.parent.mkdir()
    text = f'Method = "GRID"\n[Settings]\nGame = {SHAPES}\n[SEARCH]\nTotal-Steps = [1e6, 2_000_000]\n'
    path.write_text(text, "utf-16")
    assert f"{path} is not UTF-8" in refusal("sweep", path, output_dir=path.parent)
    path.write_text(text, "utf-8-sig", newline="\r\n")
    result = run("sweep", path, output_dir=path.parent)
    assert points(result) == [{"total_steps": 1_000_000}, {"total_steps": 2_000_000}]
    assert result["folder"] == str(path.parent / "sweeps" / "café 1")


def test_a_sweep_of_a_newer_format_is_named(write, formula):
    sweep = write("lr = [0.1]")
    journal = Path(run(*sweep)["folder"], "study.jsonl")
    newer = re.sub(r'"format": ?1', '"format": 2', journal.read_text())
    journal.write_text(newer)
    assert "has format 2, and this Playloop reads format 1" in refusal(*sweep)


def test_runs_whose_study_is_lost_are_not_taken_for_new_trials(write, formula):
    folder = Path(run(*write("lr = [0.01]"))["folder"])
    (folder / "models" / "trial-001").mkdir(parents=True)
    (folder / "study.jsonl").unlink()
    assert "no study.jsonl" in refusal(*write("lr = [0.02]"))


@pytest.mark.parametrize("line", ["--dry_run FILE", "--dry_run true FILE", "--discount 0.5 FILE --dry_run"])
def test_the_file_may_stand_anywhere(line, write):
    _, file, output = write("lr = [0.01]")
    words = [file if word == "FILE" else word for word in line.split()]
    assert run("sweep", output, *words)["stopped"] == "dry_run"
    assert "Unexpected 'other.toml'" in refusal("sweep", file, "other.toml")


def test_a_trial_is_evaluated_with_its_backends_text(tmp_path, monkeypatch):
    titles = {}

    def pretend(word, given, **flags):
        titles[word] = [item.value for item in given if item.spelling == "window_title"]
        return {"stopped": "budget", "episodes": 1}

    monkeypatch.setattr(job, "_run", pretend)
    given = from_values({"game": "isaac", "backend": "real", "window_title": "Mine"})
    job.train_and_score(str(tmp_path), "trial-001", given, episodes=1, metric="mean_score")
    assert titles == {"train": ["Mine"], "eval": ["Mine"]}


def test_seeds_alone_make_one_trial(write, formula):
    assert [trial["mean"] for trial in run(*write("", "seeds = '0-2'", "lr = 1e-3"))["trials"]] == [1]


def test_a_sweep_whose_trials_all_fail_fails(write, formula):
    formula.faults["trial-001"] = RunFailed("It broke.")
    code, _, message = call(*write("lr = [0.1]"))
    assert (code, "Every trial failed. The last: It broke." in message) == (1, True)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (["discout = [0.9]"], "Did you mean discount"),
        (["discount = [0.9, 1.5]"], "must be at most 1, not 1.5"),
        (["discount = 0.9"], "A single value belongs under [settings]"),
        (["discount = [0.9, 9e-1]"], "holds 0.9 twice"),
        (["discount = [0.9]\ngamma = [0.8]"], "a second time"),
        (["discount = [0.9]", "", "gamma = 0.5"], "also has a fixed value"),
        (["discount = { low = 0.1, high = 0.9 }"], "a grid cannot list"),
        (["discount = { low = 0.9, high = 0.1 }"], "low below its high"),
        (["discount = { low = 0, high = 1, step = 0.3 }"], "pass over 1.0"),
        (["discount = { low = 0, high = 1, log = true }"], "a low above 0"),
        (["discount = { from = 0, to = 1 }"], "It must be a list"),
        ([f"lr = [1]\ntotal_steps = {{ low = 1, high = {2**62} }}"], "within 1e+15 of zero"),
        (["reward_weights.score = { low = -1e308, high = 1e308 }"], "within 1e+15 of zero"),
        (["discount = { low = 0, high = 1, step = 1e-6 }"], "over 100,000 steps"),
        ([f"seed = {list(range(1001))}"], "over 1,000 values"),
        (["\n".join(f"reward_weights.r{index} = [1]" for index in range(101))], "past the 100 settings"),
        (["activation = { low = 'relu', high = 'tanh' }"], "is no number"),
        (["num_minibatches = [2, 3]"], "Found in the trial with --num_minibatches 3."),
        (["memory_size = [8, 16]"], "--memory_size would be ignored"),
        (["agent_mode = ['ppo', 'a2c']\nclip_eps = [0.1]"], "Found in the trial with --agent_mode a2c"),
        (["convolutions = ['8x3/1']", "", "map_name = 'corridor'"], "--convolutions would be ignored"),
        (["reward_weights = {}"], "reward_weights has nothing"),
        (["reward_weights.scor = [1]"], "Unknown reward term 'scor'"),
        (["head_entropy_coef.verbs = [1]"], "Did you mean 'verb'"),
        (["lr = [1]", "metric = 'hieght'"], "Did you mean 'height'"),
        (["lr = [1]", "metric = 'max_score'"], "Add episodes"),
        (["lr = [1]", "metric = 'episodes'\nepisodes = 5"], "comes from training"),
        (["lr = [1]", "", "total_steps = 'none'"], "would never end"),
        (["lr = [1]", "n_envs = 4"], "go under [settings]"),
        (["lr = [1]\ntrials = 3"], "top of the file"),
        (["lr = [1]", "", "run_name = 'mine'"], "names its runs"),
        (["lr = [1]", "", "rtmp_url = 'rtmp://127.0.0.1/live/key'"], "use `playloop stream`"),
        (["seed = [1, 2]", "seeds = [3]"], "Give only one"),
        (["lr = [1]", "sampler_seed = 1"], "study.toml: sampler_seed: --sampler_seed would be ignored"),
        (["lr = [1]", "", "seed = 1\nSeed = 2"], "study.toml: Seed set the same thing"),
        (["lr = [1]", "name = '../up'"], "cannot name"),
        (["lr = [1]\n[parameters]"], "two tables"),
        ([""], "searches nothing"),
    ],
)
def test_bad_input_is_named_before_anything_is_written(parts, message, write, tmp_path):
    assert message in refusal(*write(*parts))
    assert [path.name for path in tmp_path.iterdir()] == ["study.toml"]


@pytest.mark.parametrize(
    ("name", "trials"), [("cartpole", 16), pytest.param("terra", 108, marks=pytest.mark.slow)]
)
def test_the_examples_pass_their_checks(name, trials):
    assert run("sweep", ROOT / "examples" / f"{name}_sweep.toml", "--dry_run")["planned_trials"] == trials


def test_a_run_is_trained_and_evaluated_in_its_own_process(write):
    result = run(
        *write("lr = [0.01]", "episodes = 2\nmetric = 'mean_length'", f"map_name = 'corridor'\n{QUICK}")
    )
    assert result["best"]["mean"] >= 1
    logged = json.loads(Path(result["folder"], "logs", "trial-001.json").read_text())["result"]
    assert logged["episodes"] == saved(result["folder"], "trial-001").header["episodes"] > 2
    assert logged["evaluation_episodes"] == 2
    assert saved(result["folder"], "trial-001").header["settings"]["learning_rate"] == 0.01


def test_a_silent_run_meets_its_deadline(write):
    code, _, message = call(*write("lr = [0.01]", "stall_minutes = 1e-9", "total_steps = 1e12"))
    assert (code, "reported nothing for --stall_minutes" in message) == (1, True)


@pytest.mark.slow
@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT])
def test_a_sweep_goes_on_after_a_kill(blow, write, tmp_path):
    settings = f"total_steps = 256_000\nmap_name = 'recall'\ncheckpoint_interval = 10\n{QUICK}"
    sweep, folder = (
        write("lr = [1e30, 0.01]", "", settings, json.dumps(str(TOYS))),
        tmp_path / "sweeps" / "study",
    )
    with spawn(*sweep) as process:
        try:
            while not list(folder.glob("models/trial-002/checkpoint-*.npz")):
                with pytest.raises(Exception, match="timed out"):
                    process.wait(0.2)
            (job,) = psutil.Process(process.pid).children()
            job.suspend()
            assert "Another process is running study" in refusal(*sweep)
        finally:
            process.send_signal(blow)
        if blow == signal.SIGINT:
            assert any("Saving trial-002" in line for line in process.stderr)
        job.resume()
        assert process.wait(300) == (0 if blow == signal.SIGINT else -blow)
    wait_for(lambda: not is_running(job))
    assert 0 < saved(folder, "trial-002").header["steps"] < 256_000

    complete, failed = run(*sweep)["trials"]
    assert (complete["trial"], complete["state"], "not finite" in failed["error"]) == (2, "complete", True)
    assert saved(folder, "trial-002").header["steps"] == 256_000
    assert "Continuing from" in (folder / "logs" / "trial-002.log").read_text()
