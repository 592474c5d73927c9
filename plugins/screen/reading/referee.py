"""Apply a game's rules to one episode's readings."""

from collections.abc import Mapping
from typing import NamedTuple

from playloop.plugins.screen.description.conditions import Readings, Watch, amount_of
from playloop.plugins.screen.description.rules import Rules


class Verdict(NamedTuple):
    """What one step earned."""

    terms: Mapping[str, float]  # Unweighted, by reward. Those left out are 0.
    score: float = 0.0
    terminated: bool = False
    truncated: bool = False
    valid: bool = True
    metrics: Mapping[str, float] = {}  # Those left out do not apply.


class Referee:
    """Judges one episode, from its first readings. Subclass it for rules that data cannot express."""

    def __init__(self, rules: Rules, first: Readings) -> None:
        self.rules = rules
        self.last = dict(first)  # The readings of the last step that could be judged.
        self._keep = {name: Watch(phrases) for name, phrases in rules.keep.items() if phrases}
        self._endings = {name: Watch(ending.when) for name, ending in rules.endings.items()}
        self._rewards = {name: Watch(rules.conditions(reward)) for name, reward in rules.rewards.items()}

    def judge(self, readings: Readings) -> Verdict:
        before, now = self.last, dict(readings)
        now |= {name: before[name] for name, watch in self._keep.items() if watch.holds(before, readings)}
        endings = [name for name, watch in self._endings.items() if watch.holds(before, now)]
        ending = endings[0] if endings else None
        kind = self.rules.endings[ending].kind if ending else None
        terms = self._terms(before, now, ending)
        if kind == "discard" or (kind is None and None in now.values()):
            # `last` stays, so what changed meanwhile is paid on the next readable step.
            return Verdict({}, truncated=kind == "discard", valid=False)

        self.last = before | {name: value for name, value in now.items() if value is not None}
        metrics = {f"{name}_rate": float(name == ending) for name in self.rules.endings}
        metrics |= {f"final_{name}": value for name, value in self.last.items() if value is not None}
        score = self._score(before, now, ending, terms)
        return Verdict(terms, score, kind == "terminate", kind == "truncate", metrics=metrics)

    def _terms(self, before: Readings, now: Readings, ending: str | None) -> dict[str, float]:
        terms, settled = {}, set()
        for name, reward in self.rules.rewards.items():
            applies = self._rewards[name].holds(before, now)
            applies &= all(phrase == ending for phrase in reward.when if phrase in self.rules.endings)
            amount = 1.0 if reward.per is None else amount_of(reward.per, before, now)
            if applies and amount and reward.first_of not in settled:
                terms[name] = amount
                if reward.first_of is not None:
                    settled.add(reward.first_of)
        return terms

    def _score(
        self, before: Readings, now: Readings, ending: str | None, terms: Mapping[str, float]
    ) -> float:
        if self.rules.score is None:
            return sum(self.rules.rewards[name].pay * amount for name, amount in terms.items())
        if self.rules.score in self.rules.endings:
            return float(ending == self.rules.score)
        return amount_of(self.rules.score, before, now)
