"""What a checkpoint stores of its game, so that its agent can be used where the game is not installed."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from playloop.plugins import specs
from playloop.plugins.conversion import Translation
from playloop.plugins.specs import GameSpec, RewardTerm, UsedBy

_KINDS = {
    kind.__name__: kind
    for kind in (
        specs.Image,
        specs.Layer,
        specs.Vector,
        specs.Categorical,
        specs.Spatial,
        specs.Continuous,
        RewardTerm,
    )
}
_TABLES = ("observations", "heads", "terms")


class StoredGame(NamedTuple):
    """All that a policy needs besides its network's settings and weights."""

    spec: GameSpec
    translation: Translation
    q_network: bool

    def to_json(self) -> dict[str, Any]:
        spec = {
            table: {name: _described(entry) for name, entry in getattr(self.spec, table).items()}
            for table in _TABLES
        }
        whole = {"spec": spec, "translation": self.translation.to_json(), "q_network": self.q_network}
        # A game may have declared its sizes as NumPy's numbers, or its dtypes as NumPy's types.
        return json.loads(json.dumps(whole, default=_plain))

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "StoredGame":
        tables: dict[str, Any] = {
            table: {name: _entry(**entry) for name, entry in saved["spec"][table].items()}
            for table in _TABLES
        }
        return cls(GameSpec(**tables), Translation.from_json(saved["translation"]), saved["q_network"])


def _described(entry: Any) -> dict[str, Any]:
    name, kind = next((name, kind) for name, kind in _KINDS.items() if isinstance(entry, kind))
    fields = dataclasses.asdict(entry)
    return {"kind": name} | {field.name: fields[field.name] for field in dataclasses.fields(kind)}


def _plain(value: Any) -> Any:
    if isinstance(value, type | np.dtype):
        return np.dtype(value).name
    return list(value) if isinstance(value, range) else value.tolist()


def _entry(kind: str, **saved: Any) -> Any:
    fields: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in saved.items()
    }
    if used_by := saved.get("used_by"):
        fields["used_by"] = UsedBy(used_by["head"], tuple(used_by["choices"]))
    return _KINDS[kind](**fields)
