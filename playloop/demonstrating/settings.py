"""The settings of the demonstrate command."""

from dataclasses import dataclass
from typing import Literal

from playloop.config.settings import PlayerSettings
from playloop.plugins.settings import setting


@dataclass(frozen=True)
class DemonstrateSettings(PlayerSettings):
    """Demonstrating"""

    policy: Literal["human", "scripted", "random", "network"] = setting(  # type: ignore[assignment]
        "human", "Who plays. While a network plays a window, only the turns that you take over are kept."
    )
    out_path: str | None = setting(
        None, "The recording's folder. One that exists is added to.", aliases=("out", "output")
    )
    episodes: int = setting(10, "Episodes to play.", at_least=1, at_most=1_000_000)
    num_eval_steps: int = setting(
        100_000,
        "Cut an episode of a JAX game that lasts this long.",
        at_least=1,
        at_most=10**9,
        aliases=("episode_steps",),
    )
    slips: float = setting(
        0.0,
        "Share of the steps played at random and not learnt from, so that the recording shows how to recover.",
        at_least=0,
        at_most=0.5,
        needs="policy=scripted",
    )
    pace: float | None = setting(
        None,
        "Steps a second in the viewer; 0 waits for a key. By default it waits unless the game has an idle choice.",
        at_least=0,
        at_most=1000,
        needs="policy=human",
    )
    keys: dict[str, str] = setting(
        {}, "Other keys for choices in the viewer, as in left=a,right=d.", needs="policy=human"
    )
    take_over_key: str = setting(
        "f8", "Takes a window from the network, and hands it back.", needs="policy=network"
    )
