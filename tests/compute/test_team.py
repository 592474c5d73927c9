"""TF_CONFIG, the meeting and the team, with threads for workers."""

import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import TOYS, refusal

from playloop.compute.cluster import copies, meeting
from playloop.compute.cluster.layout import read_layout
from playloop.compute.cluster.team import Team
from playloop.plugins import RunError, UserError

PATIENCE = 120
TWO = ["127.0.0.1:1", "127.0.0.1:2"]


def config(task=None, **cluster):
    return json.dumps({"cluster": cluster, "task": task or {"type": "worker", "index": 0}})


@pytest.fixture
def layout_of(monkeypatch):
    def read(text):
        monkeypatch.setenv("TF_CONFIG", text)
        return read_layout()

    return read


@pytest.fixture
def layouts(tf_configs, layout_of):
    return lambda count: [layout_of(text) for text in tf_configs(count)]


def connect(layout):
    if layout.rank == 0:
        return meeting.receive_workers(layout, PATIENCE, None)
    return {0: meeting.join_chief(layout, PATIENCE)}


def together(layouts, work, seconds=PATIENCE):
    """What each worker returns or raises."""

    def worker(layout):
        with Team(layout, connect(layout), seconds) as team:
            return work(team)

    with ThreadPoolExecutor(len(layouts)) as pool:
        return [job.exception() or job.result() for job in [pool.submit(worker, one) for one in layouts]]


@pytest.mark.parametrize("text", ["", " \n", "{}", '{"environment": "cloud"}', config(worker=TWO[:1])])
def test_one_worker_is_no_cluster(layout_of, text):
    assert layout_of(text) is None


def test_the_chief_comes_first_however_the_text_is_written(layout_of):
    text = config({"Type": "WORKER", "index": "1"}, Worker=[" LocalHost:2", "[::1]:3"], chief=TWO[:1], ps=[])
    layout = layout_of(f"\ufeff{text}\r\n")
    assert [str(worker) for worker in layout.workers] == [
        "the chief (127.0.0.1:1)",
        "worker 0 (localhost:2)",
        "worker 1 ([::1]:3)",
    ]
    assert layout.rank == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{'cluster': {}}", "is not JSON"),
        ("[]", "must be a JSON object"),
        (json.dumps({"clusters": {"worker": TWO}}), 'needs a "cluster"'),
        (json.dumps({"cluster": {"worker": TWO}}), 'needs a "task"'),
        (config(worker=[]), "names no worker"),
        (config(worker=",".join(TWO)), "list of addresses"),
        (config(worker=TWO[:1], ps=TWO[1:]), "the job 'ps'"),
        (config(chief=TWO), "more than one chief"),
        (config(worker=["127.0.0.1", TWO[1]]), "not HOST:PORT"),
        (config(worker=["127.0.0.1:70000", TWO[1]]), "not HOST:PORT"),
        (config(worker=[TWO[0], TWO[0]]), "127.0.0.1:1 to two workers"),
        (config({"type": "worker", "index": 2}, worker=TWO), "has only worker 0, worker 1"),
        (config({"type": "worker"}, worker=TWO), "has only worker 0, worker 1"),
    ],
)
def test_a_malformed_tf_config_gets_one_message(tmp_path, monkeypatch, text, cause):
    monkeypatch.setenv("TF_CONFIG", text)
    message = refusal(output_dir=tmp_path)
    assert message.startswith("playloop: TF_CONFIG ")
    assert cause in message
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("flags", [{}, {"model_name": "run", "if_output_exists": "continue"}])
@pytest.mark.parametrize("rank", [0, 1])
def test_a_peer_that_never_arrives_is_named(tmp_path, monkeypatch, tf_configs, rank, flags):
    monkeypatch.setenv("TF_CONFIG", tf_configs(2)[rank])
    message = refusal(output_dir=tmp_path, join_seconds=0.1, **flags)
    assert f"No word from worker {1 - rank} (127.0.0.1:" in message
    assert list(tmp_path.iterdir()) == []


def test_a_taken_port_is_named(layouts):
    chief, _ = layouts(2)
    with meeting.listen(chief), pytest.raises(UserError, match="Cannot listen as worker 0"):
        connect(chief)


def test_a_clusters_settings_are_refused_without_one(tmp_path):
    assert "TF_CONFIG names no other" in refusal(game=TOYS, output_dir=tmp_path, join_seconds=5)


def test_workers_with_other_settings_are_all_told(tmp_path, monkeypatch, layouts):
    from playloop.compute.cluster import joining
    from playloop.config import flags
    from playloop.config.commands import COMMANDS
    from playloop.config.resolution import resolve

    pair, own = layouts(2), threading.local()
    configs = [resolve(COMMANDS["train"], flags.from_arguments(["--lr", rate])) for rate in ("0.1", "0.2")]
    monkeypatch.setattr(joining, "read_layout", lambda: own.layout)

    def worker(layout, config):
        own.layout = layout
        with pytest.raises(UserError, match=r"--learning_rate is 0.1 on worker 0 .* and 0.2 on worker 1"):
            joining.joined(config).__enter__()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(worker, pair, configs))


def test_a_stray_caller_and_a_worker_of_another_cluster_do_not_end_the_meeting(layouts):
    chief, other = layouts(2)
    stranger = type(other)((*other.workers, other.workers[1]), 2)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(meeting.receive_workers, chief, PATIENCE, {"name": "run"})
        assert meeting.ask_for_notice(other, PATIENCE) == {"name": "run"}
        with socket.create_connection((chief.own.host, chief.own.port)) as stray:
            stray.sendall(b"GET / HTTP/1.1\r\n\r\n")
        with pytest.raises(UserError, match="same cluster"):
            meeting.join_chief(stranger, PATIENCE)
        with connect(other)[0].socket, waiting.result()[1].socket:
            assert list(waiting.result()) == [1]


def test_values_and_large_arrays_reach_everyone(layouts):
    def weights(rank):
        return {"kernel": np.random.default_rng(rank).random((1100, 1000), np.float32), "none": np.zeros(0)}

    def work(team):
        taken = copies.chiefs_weights(team, weights(team.rank))
        differ = [copies.weights_differ(team, one) for one in (weights(team.rank), taken)]
        return team.gather(10 * team.rank), team.broadcast(team.rank), copies.digest(taken), differ

    assert together(layouts(3), work) == [([0, 10, 20], 0, copies.digest(weights(0)), [True, False])] * 3


@pytest.mark.parametrize(
    ("error", "kind"), [(UserError("No such map."), UserError), (KeyError("No such map."), RunError)]
)
@pytest.mark.parametrize("culprit", [0, 2])
def test_one_workers_error_reaches_all(layouts, culprit, error, kind):
    def work(team):
        if team.rank == culprit:
            raise error
        team.gather(None)

    results = together(layouts(3), work)
    assert results.pop(culprit) is error
    for result in results:
        assert type(result) is kind
        assert str(result).startswith(f"On worker {culprit} (")
        assert "No such map." in str(result)


@pytest.mark.parametrize(
    ("closes", "cause"), [(True, "process has ended"), (False, "silent for 0.3 seconds")]
)
def test_a_lost_worker_is_named(layouts, closes, cause):
    chief, other = layouts(2)
    with ThreadPoolExecutor(1) as pool:
        joining = pool.submit(connect, other)
        channels = connect(chief)
        with joining.result()[0].socket as far_end:
            if closes:
                far_end.close()
            with (
                pytest.raises(RunError, match=f"Lost worker 1 .*{cause}"),
                Team(chief, channels, 0.3) as team,
            ):
                team.gather(None)


@pytest.mark.slow
def test_a_busy_worker_is_not_a_silent_one(layouts):
    def work(team):
        time.sleep(12 * team.rank)
        return team.gather(team.rank)

    assert together(layouts(2), work, seconds=5) == [[0, 1]] * 2
