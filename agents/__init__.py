"""Learning algorithms. Importing this loads no TensorFlow.

An agent of your own is a function from a `Setup` and its settings to an `Agent`. Most are an `OnPolicyAgent`
with a loss of their own.
"""

from typing import TYPE_CHECKING

from playloop.agents.contract import Agent, Outcomes, Report, Setup
from playloop.agents.on_policy.ppo import PPOSettings
from playloop.agents.on_policy.settings import MinibatchSettings, OnPolicySettings
from playloop.agents.settings import AgentSettings
from playloop.plugins.lazy import on_first_use

if TYPE_CHECKING:
    from playloop.agents.on_policy.agent import OnPolicyAgent
    from playloop.agents.on_policy.batch import Batch, Loss

__all__ = [
    "Agent",
    "AgentSettings",
    "Batch",
    "Loss",
    "MinibatchSettings",
    "OnPolicyAgent",
    "OnPolicySettings",
    "Outcomes",
    "PPOSettings",
    "Report",
    "Setup",
]
__getattr__ = on_first_use(
    __name__, OnPolicyAgent="on_policy.agent", Batch="on_policy.batch", Loss="on_policy.batch"
)
