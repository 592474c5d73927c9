"""Show collected glyphs, take their labels, and make a reader of them."""

import json
import sys
from dataclasses import dataclass, replace
from itertools import count, groupby, pairwise
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from PIL import Image

from playloop.authoring.capture import editing
from playloop.authoring.capture.editing import table
from playloop.authoring.capture.pictures import Result, write
from playloop.plugins import UserError
from playloop.plugins.screen import Box, Digits, ScreenGame
from playloop.plugins.screen.description.game_file import load_game
from playloop.plugins.screen.reading.cutting import Labelled, check_labels, template_name
from playloop.plugins.screen.reading.digits import DIGITS, load_templates, template_files
from playloop.plugins.screen.reading.ink import Pen
from playloop.plugins.screen.reading.pixels import TOLERANCE, Color
from playloop.plugins.screen.reading.preview import glyph_sheet, glyphs_as_text

_GONE_SECONDS, _STALLED_SECONDS = 3, 30
_READINGS_SHOWN = 25


@dataclass
class Collection:
    """Glyphs that wait for their labels, with pictures of their box in the order that they were seen."""

    box: Box
    pen: Pen
    after: Path | None
    glyphs: list[np.ndarray]
    examples: np.ndarray

    def save(self, path: Path) -> None:
        pen, after = self.pen, self.after and str(self.after.absolute())
        facts = json.dumps([self.box, pen.colors, pen.tolerance, pen.antialiased, after])
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            np.savez_compressed(path, facts, self.examples, *self.glyphs)
        except OSError as error:
            raise UserError(f"Cannot write {path}: {error.strerror}. Choose another --output_dir.") from None

    @classmethod
    def load(cls, path: Path) -> "Collection":
        try:
            with np.load(path) as arrays:
                facts, examples, *glyphs = arrays.values()
            box, colors, tolerance, antialiased, after = json.loads(str(facts))
        except (OSError, ValueError, EOFError, BadZipFile):
            raise UserError(
                f"{path} holds no glyphs to label. First run --collect without --labels, with the same --output_dir."
            ) from None
        pen = Pen(tuple(Color(*color) for color in colors), tolerance, antialiased)
        return cls(Box(*box), pen, after and Path(after), glyphs, examples)


def show(collection: Collection, path: Path) -> str:
    sheet = write(glyph_sheet(collection.glyphs, collection.examples), path)
    colors = " and ".join(str(list(color)) for color in collection.pen.colors)
    print(f"Found {len(collection.glyphs)} glyphs in {colors}. See {sheet}.")
    return sheet


def ask_for_labels(collection: Collection, game_file: Path, name: str, flags: str) -> Result | None:
    """Ask until the labels are accepted. An empty answer leaves them for later."""
    print(glyphs_as_text(collection.glyphs))
    while True:
        print(
            f"Type what the {len(collection.glyphs)} glyphs are, in order, with x for one to leave out: ",
            end="",
            flush=True,
        )
        if not (answer := sys.stdin.readline().strip()):
            return None
        try:
            return label(collection, answer, game_file, name, flags)
        except UserError as error:
            print(error)


def label(collection: Collection, labels: str, game_file: Path, name: str, flags: str) -> Result:
    """Write the templates, and add their reader to the game file unless it is there. `flags` end the next command."""
    game = load_game(game_file)
    reader = game.readers.get(name)
    if reader is not None and not isinstance(reader, Digits):
        raise UserError(f"readers.{name} does not read digits. Collect them under another name.")
    folder = reader.templates if reader else game_file.with_name(f"{game_file.stem}-{name}")
    if not reader and template_files(folder):
        raise UserError(f"{folder} holds the templates of an earlier reader. Delete it, or use another name.")
    characters = _characters(labels, len(collection.glyphs))
    kept = [
        Labelled(character, ink, f"glyph #{number}")
        for number, (character, ink) in enumerate(zip(characters, collection.glyphs, strict=True), 1)
        if character != "x"
    ]
    if not (reader or any(each.text in DIGITS for each in kept)):
        raise UserError(
            "No glyph is labelled as a digit. If none is one, collect again with another --box or --color."
        )
    templates = load_templates(folder, collection.pen, reader.box) if reader else []
    check_labels(kept, [Labelled(text, ink, f"the {text} in {folder}") for text, ink in templates])
    written = [
        write(Image.fromarray(collection.pen.image(ink)), _free_path(folder, text)) for text, ink, _ in kept
    ]

    pen, box = collection.pen, collection.box
    made = Digits(box, folder, pen.colors, pen.tolerance, antialiased=pen.antialiased, after=collection.after)
    on_crops = replace(made, box=Box(0, 0, box.height, box.width))
    values = [
        value for value, _ in groupby(each for each in map(on_crops, collection.examples) if each is not None)
    ]
    if not reader:
        editing.append(game_file, [_reader_table(name, made, game_file), *_first_rules(name, game, values)])
    if values:
        print(f"The box read: {', '.join(f'{value:.0f}' for value in values[:_READINGS_SHOWN])}")
        print(f"If a number is out of order, correct the names of the files in {folder}.")
    if made.missing:
        print(
            f"Missing: {', '.join(made.missing)}. Collect again for longer, or while you play, or from saved "
            f"frames:\nplayloop capture {editing.game_flag(game_file)} --collect {name} --seconds 300{flags}"
        )
    else:
        print(
            f"All ten digits are there. Next: playloop capture {editing.game_flag(game_file)} --report{flags}"
        )
    return {"written": written, "missing": made.missing, "readings": values}


def _characters(labels: str, wanted: int) -> str:
    characters = "".join(labels.lower().split())
    if len(characters) == 2 * wanted - 1 > 1 and set(characters[1::2]) == {","}:
        characters = characters[::2]
    if len(characters) != wanted:
        raise UserError(
            f"There are {wanted} glyphs but {len(characters)} labels. Give one for each, in their order."
        )
    for character in characters:
        if character.isalnum() and character not in f"{DIGITS}x":
            raise UserError(f"A label is a digit, a sign such as - or , or else x, and not {character!r}.")
    return characters


def _free_path(folder: Path, character: str) -> Path:
    """A second look of a glyph is saved beside the first."""
    name, taken = template_name(character), template_files(folder)
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return folder / f"{next(each for each in names if each not in taken)}.png"


def _reader_table(name: str, reader: Digits, game_file: Path) -> str:
    return table(
        f"readers.{name}",
        kind="digits",
        box=reader.box,
        templates=editing.relative(reader.templates, game_file),
        colors=reader.colors if len(reader.colors) > 1 else reader.colors[0],
        tolerance=None if reader.tolerance == TOLERANCE else reader.tolerance,
        antialiased=reader.antialiased or None,
        after=reader.after and editing.relative(reader.after, game_file),
    )


def _first_rules(name: str, game: ScreenGame, values: list[float]) -> list[str]:
    """In a file with no rewards, the number is taken for the score. These rules suit most games that have one."""
    if game.rules.rewards:
        return []
    rises = [later - earlier for earlier, later in pairwise(values) if later > earlier] or [1]
    pay = float(f"{1 / np.median(rises):.1g}")
    tables = [table("rewards.points", "A usual gain pays about 1.", per=f"rise of {name}", pay=pay)]
    if game.rules.score is None and game.rules.max_steps is None:
        tables.append(table("episode", score=f"rise of {name}"))
    if not game.rules.endings:
        gone, stalled = (
            max(1, round(each * game.decisions_per_second)) for each in (_GONE_SECONDS, _STALLED_SECONDS)
        )
        tables += [
            table("endings.gone", "As when the menu comes back.", when=f"{name} unreadable for {gone}"),
            table("endings.reset", "A new game has begun by itself.", when=[f"{name} fell", f"{name} == 0"]),
            table(
                "endings.stalled",
                "Catches any other game over, but late. `playloop capture --ending` adds a prompt one.",
                when=f"{name} unchanged for {stalled}",
                kind="truncate",
            ),
        ]
    return tables
