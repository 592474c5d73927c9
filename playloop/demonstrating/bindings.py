"""Give keys to the choices of a game that has no keyboard of its own, from their labels where those tell."""

import re
import string
from collections.abc import Iterator, Mapping

from playloop.plugins.errors import UserError, unknown
from playloop.plugins.screen.description.actions import Action, Buttons
from playloop.plugins.screen.description.keys import key_name
from playloop.plugins.specs import Categorical, Continuous, GameSpec

Keys = tuple[str, ...]
Bindings = dict[str, dict[int, Keys]]  # By head and choice. A choice that is left out has no key.

_IDLE = {"none", "noop", "nothing", "donothing", "wait", "stay", "idle"}
_ARROWS = {"up": "up", "down": "down", "left": "left", "right": "right", "fire": " "}
_LETTERS = {"up": "w", "down": "s", "left": "a", "right": "d", "fire": "f"}
_SYNONYMS = {
    "forward": "up",
    "backward": "down",
    "north": "up",
    "south": "down",
    "west": "left",
    "east": "right",
}
_DIRECTION = "|".join([*_SYNONYMS, *_ARROWS])
_SPARE = string.digits + "qertyuiopghjklzxcvbnmwasdf" + "-=[];',./"


def choice_labels(spec: GameSpec) -> dict[str, tuple[str, ...]]:
    """What keys can choose, by head. Each number of a continuous head counts as a head with three choices."""
    labels: dict[str, tuple[str, ...]] = {}
    for name, head in spec.heads.items():
        if isinstance(head, Continuous):
            labels |= dict.fromkeys(number_names(name, head), ("none", "low", "high"))
        elif isinstance(head, Categorical) and not head.cells:
            labels[name] = head.labels or tuple(map(str, range(head.size)))
    return labels


def number_names(name: str, head: Continuous) -> list[str]:
    return [name] if head.size == 1 else [f"{name}_{label}" for label in head.labels or range(head.size)]


def bind(spec: GameSpec, wanted: Mapping[str, str]) -> Bindings:
    """`wanted` gives keys, joined by +, to choices named LABEL or HEAD.LABEL. The rest get what is left."""
    labels = choice_labels(spec)
    bindings: Bindings = {name: {} for name in labels}
    _bind_wanted(labels, wanted, bindings)
    by_direction = [name for name in labels if any(map(_directions, labels[name]))]
    # With two such heads, as in twin-stick games, the left hand takes the first.
    layouts = dict(
        zip(by_direction, [_LETTERS, _ARROWS] if len(by_direction) > 1 else [_ARROWS], strict=False)
    )
    pairs = iter([] if by_direction else [("left", "right"), ("down", "up"), ("a", "d"), ("s", "w")])

    def offer(name: str, choice: int, keys: Keys) -> None:
        others = {
            key for other, own in bindings.items() if other != name for held in own.values() for key in held
        }
        if not others & set(keys) and set(keys) not in map(set, bindings[name].values()):
            bindings[name].setdefault(choice, keys)

    for name, own in labels.items():
        is_switch = own == ("0", "1") and len(labels) > 1  # One of several buttons, which is up or down.
        for choice, label in enumerate(own):
            if _plain(label) in _IDLE or (is_switch and not choice):
                offer(name, choice, ())
            elif name in layouts and (directions := _directions(label)):
                offer(name, choice, tuple(layouts[name][direction] for direction in directions))
        if own[-2:] == ("low", "high") or (own == ("0", "1") and not is_switch):
            for choice, key in zip((len(own) - 2, len(own) - 1), next(pairs, ()), strict=False):
                offer(name, choice, (key,))

    spare = _unused(bindings)
    for name, own in labels.items():
        is_named = not all(label.isdigit() for label in own)
        for choice, label in enumerate(own):
            # Among named choices, a bare number is one that the game never offers.
            if (
                choice not in bindings[name]
                and not (is_named and label.isdigit())
                and (key := next(spare, ""))
            ):
                bindings[name][choice] = (key,)
    return {name: dict(sorted(own.items())) for name, own in bindings.items()}


def as_buttons(bindings: Mapping[int, Keys]) -> Buttons:
    """One head's bindings as a screen game would describe them, each named by its choice."""
    return Buttons({str(choice): Action(keys) for choice, keys in bindings.items()})


def _bind_wanted(
    labels: Mapping[str, tuple[str, ...]], wanted: Mapping[str, str], bindings: Bindings
) -> None:
    places = {
        f"{name}.{label}": (name, choice) for name, own in labels.items() for choice, label in enumerate(own)
    }
    for choice_name, text in wanted.items():
        found = [
            place
            for full, place in places.items()
            if choice_name in (full, full.removeprefix(f"{place[0]}."))
        ]
        if not found:
            raise unknown("choice in --keys", choice_name, list(places)[:50])
        if len(found) > 1:
            raise UserError(
                f"Several heads have a choice {choice_name!r}. Write it as {found[0][0]}.{choice_name}."
            )
        name, choice = found[0]
        keys = () if text.lower() in ("", "none") else tuple(map(key_name, text.split("+")))
        if set(keys) in map(set, bindings[name].values()):
            raise UserError(f"--keys gives {text!r} to two choices of {name}. Give each its own key.")
        bindings[name][choice] = keys


def _unused(bindings: Bindings) -> Iterator[str]:
    used = {key for own in bindings.values() for keys in own.values() for key in keys}
    return (key for key in _SPARE if key not in used)


def _plain(label: str) -> str:
    return re.sub(r"[^a-z]", "", label.lower())


def _directions(label: str) -> list[str]:
    """Those that a label such as "up-left", "move_forward" or "DOWNFIRE" consists of."""
    whole = re.fullmatch(f"(?:move|turn|go)?((?:{_DIRECTION})+)", _plain(label))
    return [_SYNONYMS.get(word, word) for word in re.findall(_DIRECTION, whole[1])] if whole else []
