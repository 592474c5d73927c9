"""The weights that ship beside the example game files still play their games."""

import pytest
from helpers import ROOT, run
from screen.helpers import needs_programs

pytestmark = [pytest.mark.window, pytest.mark.slow]


# Random play scores about 11 and 20. XGalaga's scores vary too much for a few episodes to tell.
@pytest.mark.parametrize(("name", "least"), [("madbomber", 50), ("xbill", 40)])
def test_the_shipped_agent_beats_random_play(name, least):
    needs_programs("Xvfb", "cc", name)
    game = ROOT / "examples" / name / f"{name}.toml"
    result = run("eval", "--pretrained", game=game, headless=True, episodes=4)
    assert result["mean_score"] > least
