"""A scene in words, for screen readers and the page's text view. The panels use some of the same phrases."""

import math
import statistics

import numpy as np

from playloop.stream.scene import (
    Channel,
    ContinuousHead,
    CurvePoint,
    DiscreteHead,
    Head,
    Observation,
    Play,
    Scene,
    compact,
    counted,
    key_label,
    label_of,
)

HEADINGS = {
    "header": "Run",
    "game": "Game",
    "figures": "Figures",
    "actions": "Actions",
    "observation": "Observation",
    "rewards": "This episode",
    "curve": "Score curve",
}
_CURVE_LINES, _RIVALS, _MOST_NUMBERS = 6, 2, 24


def describe(scene: Scene) -> dict[str, list[str]]:
    """Some lines for each panel."""
    play, curve = scene["play"], finite_points(scene["curve"])
    lines = {
        "header": [scene["title"], scene["player"], scene["backend"]],
        "game": [missing_picture(play) or "A live picture of the game."],
        "figures": [
            f"{figure['label']}: {figure['value']}{figure['note'] and ' ({note})'.format(**figure)}"
            for figure in scene["figures"]
        ],
        "actions": [],
        "observation": [],
        "rewards": [],
        "curve": ["No episode has ended yet."],
    }
    if play:
        lines["actions"] = [*map(_head, play["heads"]), *_held_keys(play["keys"])]
        lines["observation"] = list(map(_observation, play["observations"]))
        lines["rewards"] = [progress(play), *map(_channel, play["channels"])]
    if curve:
        chosen = np.unique(np.linspace(0, len(curve) - 1, _CURVE_LINES).round().astype(int))
        lines["curve"] = [curve_point(curve[index]) for index in chosen]
    return lines


def missing_picture(play: Play | None) -> str:
    """Why there is no picture of the game. Empty if there is one."""
    return (
        "Starting the game"
        if play is None
        else "This game draws no pictures"
        if play["frame"] is None
        else ""
    )


def progress(play: Play) -> str:
    return f"score {compact(play['score'])}, step {play['steps']:,}"


def finite_points(curve: list[CurvePoint]) -> list[CurvePoint]:
    return [point for point in curve if math.isfinite(point[1])]


def curve_note(curve: list[CurvePoint]) -> str:
    """What the curve averages, which is not what the figure of the mean score does."""
    counts = [episodes for _, _, episodes in curve]
    if not counts:
        return ""
    if max(counts) == 1:
        return "each point is 1 episode"
    about = "" if len(set(counts)) == 1 else "about "
    return f"mean of {about}{counted(statistics.median_high(counts), 'episode')} a point"


def curve_point(point: CurvePoint) -> str:
    steps, score, episodes = point
    return f"{compact(score)} at {steps:,} steps, {'mean of ' * (episodes > 1)}{counted(episodes, 'episode')}"


def channel_name(channel: Channel) -> str:
    """Its name, with the heads that learn from it unless they are named alike."""
    name, heads = channel["name"], channel["heads"]
    return name if heads == [name] else f"{name} ({', '.join(heads)})"


def channel_details(channel: Channel) -> list[str]:
    """The previous episode's reward, and what this episode's is made of, from its largest part."""
    before, terms = channel["earned_before"], channel["terms"]
    largest_first = sorted(terms, key=lambda term: -abs(terms[term]))
    parts = [f"{term} {'+' * (terms[term] > 0)}{compact(terms[term])}" for term in largest_first]
    return parts if before is None else [*parts, f"last episode {compact(before)}"]


def _channel(channel: Channel) -> str:
    value = [f"value {compact(channel['values'][-1][1])}"] if channel["values"] else []
    facts = [f"earned {compact(channel['earned'])}", *channel_details(channel), *value]
    return f"{channel_name(channel)}: {', '.join(facts)}"


def _head(head: Head) -> str:
    action = _numbers(head) if head["kind"] == "continuous" else _choice(head)
    earned = "" if head["earned"] is None else f". Earned {compact(head['earned'])} in this episode"
    return f"{head['name']}: {action if head['used'] else 'unused'}{earned}"


def _choice(head: DiscreteHead) -> str:
    scores, chosen = head["scores"], head["chosen"]
    if scores is None:
        return f"chose {label_of(head, chosen)}"

    def scored(index: int) -> str:
        score = f"Q-value {scores[index]:z.2f}" if head["are_q_values"] else f"{scores[index]:.0%}"
        return f"{label_of(head, index)} ({score})"

    ranked = np.argsort(-scores, kind="stable")
    rivals = ranked[head["legal"][ranked] & (ranked != chosen)][:_RIVALS].tolist()
    return f"chose {scored(chosen)}{' over ' * bool(rivals)}{' and '.join(map(scored, rivals))}"


def _numbers(head: ContinuousHead) -> str:
    def number(index: int) -> str:
        text = f"{label_of(head, index)} is {compact(float(head['action'][index]))}"
        if head["mean"] is None or head["deviation"] is None:
            return text
        mean, deviation = (compact(float(array[index])) for array in (head["mean"], head["deviation"]))
        return f"{text} (mean {mean}, deviation {deviation})"

    size = len(head["action"])
    more = [f"and {size - _MOST_NUMBERS} more"] if size > _MOST_NUMBERS else []
    return ", ".join([*map(number, range(min(size, _MOST_NUMBERS))), *more])


def _held_keys(keys: dict[str, bool]) -> list[str]:
    held = [key_label(key) for key, is_held in keys.items() if is_held]
    return [f"Keys held: {', '.join(held) or 'none'}"] if keys else []


def _observation(observation: Observation) -> str:
    name, values = observation["name"], observation["values"]
    if values.ndim < 2 and values.size <= _MOST_NUMBERS:
        return f"{name}: {', '.join(map(compact, values.reshape(-1).astype(float).tolist()))}"
    return f"{name}: {' by '.join(map(str, values.shape))} numbers"
