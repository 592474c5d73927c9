"""What a person sees in the viewer: the game, its keys, and a pad for each head that points at a cell."""

from collections.abc import Mapping

import numpy as np

from playloop.demonstrating.bindings import Bindings, choice_labels
from playloop.plugins.contract import View
from playloop.plugins.screen.description.actions import Pointer
from playloop.plugins.screen.description.picture import Box
from playloop.plugins.specs import Categorical, GameSpec, Layer, Spatial
from playloop.stream import shapes as s
from playloop.stream.observation_panel import heat
from playloop.stream.painting import paint

_GAME_SIDE, _PAD_SIDE, _COLUMN, _LINE, _MARGIN = 560, 176, 230, 18, 12
_HEIGHT = _GAME_SIDE + 2 * _MARGIN + 2 * _LINE
_LINES, _PADS = _GAME_SIDE // _LINE, _GAME_SIDE // (_PAD_SIDE + _LINE - 8)


class Panel:
    """Draws the viewer's picture. `pads` says where in it the pointer chooses a cell, by head."""

    def __init__(self, spec: GameSpec, bindings: Bindings) -> None:
        self._spec, self._bindings, self._labels = spec, bindings, choice_labels(spec)
        self.pads: dict[str, Pointer] = {}
        left = _GAME_SIDE + 2 * _MARGIN
        for name, head in spec.heads.items():
            cells = head.shape if isinstance(head, Spatial) else isinstance(head, Categorical) and head.cells
            if cells:
                column, row = divmod(len(self.pads), _PADS)
                top, x = _MARGIN + _LINE + row * (_PAD_SIDE + _LINE), left + column * (_PAD_SIDE + _MARGIN)
                self.pads[name] = Pointer(Box(top, x, top + _PAD_SIDE, x + _PAD_SIDE), *cells)
        self._keys_left = max((pad.box.right + _MARGIN for pad in self.pads.values()), default=left)
        lines = sum(1 + len(own) for own in bindings.values())
        self._width = self._keys_left + _COLUMN * -(-lines // _LINES)

    def draw(self, frame: np.ndarray, view: View, choices: Mapping[str, int], status: str) -> np.ndarray:
        place = s.Area(_MARGIN, _MARGIN, _GAME_SIDE, _GAME_SIDE).fitting(frame.shape[1] / frame.shape[0])
        drawn: list[s.Shape] = [s.Picture(*place, frame), s.Text(_MARGIN, _HEIGHT - _LINE, status, 13, s.INK)]
        for name, pad in self.pads.items():
            drawn.append(s.Text(pad.box.left, pad.box.top - _LINE / 2, f"{name}: point here", 12, s.MUTED))
            pixels = self._pad(name, view)
            pixels[divmod(choices.get(name, 0), pixels.shape[1])] = 255
            drawn.append(s.Picture(pad.box.left, pad.box.top, _PAD_SIDE, _PAD_SIDE, pixels))
        for index, (text, color) in enumerate(self._lines(view, choices)):
            column, row = divmod(index, _LINES)
            text = s.clipped(text, 12, _COLUMN - _MARGIN)
            drawn.append(
                s.Text(self._keys_left + column * _COLUMN, _MARGIN + (row + 0.5) * _LINE, text, 12, color)
            )
        return paint(s.Layout(self._width, _HEIGHT, {"all": drawn}), self._width, _HEIGHT)

    def _lines(self, view: View, choices: Mapping[str, int]) -> list[tuple[str, str]]:
        """The choice just made is marked, and those that are not legal now are dim."""
        lines = []
        for name, own in self._bindings.items():
            lines.append((name, s.MUTED))
            for choice, keys in own.items():
                is_legal = name not in view.masks or view.masks[name][0, choice]
                text = f"{'>' if choices.get(name) == choice else ' '} {spelt(keys)}:  {self._labels[name][choice]}"
                lines.append((text, s.INK if is_legal else s.MUTED))
        return lines

    def _pad(self, name: str, view: View) -> np.ndarray:
        """What the observations on the head's grid show, added together."""
        head, pad = self._spec.heads[name], self.pads[name]
        shares = np.zeros(pad.cells or ())
        for layer in self._spec.grids.get(head.grid, ()) if isinstance(head, Spatial) else ():
            array = view.observation[layer][0].astype(float)
            if array.shape[:2] == shares.shape:
                is_classes = isinstance(self._spec.observations[layer], Layer)
                # Multiples of the golden ratio give classes with close numbers unlike colours.
                plane = (
                    (array > 0) * (0.4 + 0.6 * (array * 0.618 % 1)) if is_classes else np.abs(array).max(-1)
                )
                shares += plane / (1 if is_classes else plane.max() or 1)
        return heat(0.85 * shares / max(shares.max(), 1))


def spelt(keys: tuple[str, ...]) -> str:
    return "+".join(key.replace(" ", "space") for key in keys) or "no key"
