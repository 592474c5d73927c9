"""What `record` and `stream` say before they begin."""

import pytest
from helpers import TOYS, call, refusal


@pytest.mark.parametrize("words", ["record --n_steps 1", "stream --max_minutes 1e-9 --stream_port 0"])
def test_slow_compiling_is_announced(tmp_path, words):
    game = tmp_path / "slow.py"
    game.write_text(f"{TOYS.read_text()}\nPointing.slow_to_compile = True\n")
    code, _, err = call(*words.split(), game=game, policy="random", output_dir=tmp_path)
    assert code == 0 and err.count("Compiling the game") == 1, err


def test_a_recording_that_cannot_fit_in_memory_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("playloop.plugins.capacity.free_memory", lambda: 10**8)
    message = refusal("record", game=TOYS, policy="random", n_steps=100_000, output_dir=tmp_path)
    assert "Recording 100,000 steps needs about 0.3 GB" in message
