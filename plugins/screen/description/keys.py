"""The names of keys and mouse buttons, which are the same on every system."""

import string

from playloop.plugins.errors import UserError, nearest

MOUSE_BUTTONS = ("mouse_left", "mouse_middle", "mouse_right")
NAMED_KEYS = (
    *("up", "down", "left", "right", "enter", "escape", "tab", "backspace", "delete", "insert"),
    *(
        "home",
        "end",
        "page_up",
        "page_down",
        "shift",
        "ctrl",
        "alt",
        "right_shift",
        "right_ctrl",
        "right_alt",
    ),
    *(f"f{number}" for number in range(1, 13)),
    *(f"keypad_{digit}" for digit in range(10)),
)
_PUNCTUATION = "`-=[]\\;',./"
# The key of a US keyboard that gives each character with Shift held.
UNSHIFTED = dict(
    zip(
        string.ascii_uppercase + '~_+{}|:"<>?)!@#$%^&*(',
        string.ascii_lowercase + _PUNCTUATION + string.digits,
        strict=True,
    )
)
_CHARACTERS = string.ascii_lowercase + string.digits + _PUNCTUATION + " "
_SPELLINGS = {
    "space": " ",
    "backtick": "`",
    "grave": "`",
    "minus": "-",
    "equals": "=",
    "comma": ",",
    "period": ".",
    "slash": "/",
    "backslash": "\\",
    "semicolon": ";",
    "return": "enter",
    "esc": "escape",
    "control": "ctrl",
}


def key_name(name: str) -> str:
    """The one name that the back ends know a key by. Letter case is ignored: "W" is the W key."""
    key = _SPELLINGS.get(name.lower(), name.lower())
    if key in NAMED_KEYS or key in MOUSE_BUTTONS or (len(key) == 1 and key in _CHARACTERS):
        return key
    if key in ("", "none"):
        raise UserError(f"Unknown key {name!r}. An action that holds no key is written [].")
    if name in UNSHIFTED:
        raise UserError(f'Unknown key {name!r}. Name the keys that give it: ["shift", "{UNSHIFTED[name]}"].')
    if "+" in name:
        raise UserError(f"Unknown key {name!r}. Give keys held together as a list: {name.split('+')}.")
    suggestion = nearest(name, [*NAMED_KEYS, *MOUSE_BUTTONS, *_SPELLINGS])
    advice = (
        f"Did you mean {suggestion!r}?"
        if suggestion
        else f"Use a letter, a digit, {_PUNCTUATION} or: space, {', '.join(NAMED_KEYS + MOUSE_BUTTONS)}."
    )
    raise UserError(f"Unknown key {name!r}. {advice}")


def check_typable(text: str) -> None:
    for character in text:
        if character not in _CHARACTERS and character not in UNSHIFTED:
            raise UserError(
                f"Cannot type {character!r}. Use printable ASCII, and a tap step for Enter or Tab."
            )
