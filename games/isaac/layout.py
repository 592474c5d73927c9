"""The screen, clock and controls that Isaac and Bogwick share. Boxes are (top, left, bottom, right)."""

WIDTH, HEIGHT = 960, 540
FLOOR = (88, 142, 452, 818)
TILE = 52

HEARTS_BOX, HEART_ROWS, HEART_COLUMNS = (12, 84, 52, 228), 2, 6
HEART_RED, HEART_EMPTY = (236, 0, 4), (24, 13, 9)
HEART_PROBES = ((3, 5), (3, 17))  # The (row, column) in a heart of its left and right halves.
BAR_BOX = (519, 371, 522, 592)
FULL_BAR = 654  # Red pixels in the bar's box while the boss is unhurt.
NEARLY_FULL_BAR = 640
SKULL_BOX = (496, 340, 529, 373)

TICKS_PER_SECOND = 30
DECISIONS_PER_SECOND = 8
MAX_DECISIONS = 3840
FRAME_SHAPE = (68, 120)
FRAMES, FRAME_GAP = 4, 2  # The agent sees this many frames, this many ticks apart, oldest first.

DIRECTIONS = {"up": (0, -1), "left": (-1, 0), "down": (0, 1), "right": (1, 0)}  # As (x, y).
MOVE_KEYS = {"up": "w", "left": "a", "down": "s", "right": "d"}
ATTACK_KEYS = {direction: direction for direction in DIRECTIONS}  # The arrow keys.
# Each head's choices, in the source's order, as the directions they hold.
MOVES = (
    *((direction,) for direction in DIRECTIONS),
    ("up", "left"),
    ("up", "right"),
    ("down", "left"),
    ("down", "right"),
    (),
)
ATTACKS = (*((direction,) for direction in DIRECTIONS), ())


def label(directions: tuple[str, ...]) -> str:
    return "-".join(directions) or "none"


def heading(directions: tuple[str, ...]) -> tuple[int, int]:
    """The (x, y) of holding these directions together. Opposite ones cancel."""
    steps = [DIRECTIONS[direction] for direction in directions]
    return sum(x for x, _ in steps), sum(y for _, y in steps)
