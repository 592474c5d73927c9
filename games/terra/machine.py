"""The excavator's actions and geometry on a map of one size, worked out once as tables."""

from typing import NamedTuple

import numpy as np

from playloop.games.terra.bits import DX, DY, Stencils

MAP_METRES, LENGTH_METRES, WIDTH_METRES = 44.0, 6.08, 3.5
STRIDE = 6  # Tiles in one move, and the depth of each of the arm's two rings, whatever the map's size.
HEADINGS = np.array([(0, 1), (-1, 0), (0, -1), (1, 0)])  # (dx, dy) of each base angle, anticlockwise.
# [8, 64, 64]: the window tiles within 22.5 degrees of each direction of the arm.
SECTORS = np.round(np.arctan2(-DX, DY) / (np.pi / 4)) % 8 == np.arange(8)[:, None, None]
CLOCKWISE, ANTICLOCKWISE = -1, 1


class Drive(NamedTuple):
    """An action that moves the base. One with both parts is a move, a turn and another move."""

    label: str
    gear: int = 0  # 1 is forward and -1 backward.
    turn: int = 0


class Pose(NamedTuple):
    """Where the base stands, as offsets in this file and as map tiles elsewhere."""

    x: int
    y: int
    base: int


_STRAIGHT = (Drive("forward", 1), Drive("backward", -1))
_DRIVES = {
    "tracked": (*_STRAIGHT, Drive("clockwise", 0, CLOCKWISE), Drive("anticlockwise", 0, ANTICLOCKWISE)),
    "wheeled": (
        *_STRAIGHT,
        Drive("clockwise_forward", 1, CLOCKWISE),
        Drive("clockwise_backward", -1, CLOCKWISE),
        Drive("anticlockwise_forward", 1, ANTICLOCKWISE),
        Drive("anticlockwise_backward", -1, ANTICLOCKWISE),
    ),
}
_UPPER_ACTIONS = ("cabin_clockwise", "cabin_anticlockwise", "extend_arm", "retract_arm", "do")


class Machine:
    """A tracked or wheeled excavator on a map of `side` x `side` tiles.

    Its drives are the first actions. A cone is numbered `2 * direction + arm`.
    """

    def __init__(self, vehicle: str, side: int) -> None:
        self.side, self.tile = side, MAP_METRES / side
        self.length, self.width = (round(metres / self.tile) | 1 for metres in (LENGTH_METRES, WIDTH_METRES))
        self.drives = _DRIVES[vehicle]
        self.labels = (*(drive.label for drive in self.drives), *_UPPER_ACTIONS)
        self.cabin_clockwise, self.cabin_anticlockwise, self.extend, self.retract, self.do = range(
            len(self.drives), len(self.labels)
        )
        self.strides = np.array([abs(drive.gear) * (1 + abs(drive.turn)) for drive in self.drives])
        self.turns = np.array([abs(drive.turn) for drive in self.drives])

        routes = [[self.route(Pose(0, 0, base), drive) for drive in self.drives] for base in range(4)]
        self.destinations = np.array([[end for end, _ in row] for row in routes])  # [base, drive, 3]
        self.clearances = Stencils(np.array([[needed for _, needed in row] for row in routes]))
        self.footprints = Stencils(np.array([self.footprint(Pose(0, 0, base)) for base in range(4)]))

        self.near, self.reach = self.length / 2, self.length / 2 + 2 * STRIDE
        rings = np.array([ring(near, near + STRIDE) for near in (self.near, self.near + STRIDE)])
        body = self.footprint(Pose(0, 0, 0)) | self.footprint(Pose(0, 0, 1))  # Meets a ring on large maps.
        cones = (SECTORS[:, None] & rings & ~body).reshape(16, *DX.shape)
        self.cones = Stencils(cones)
        # [cone, C, 2] offsets in row-major order. Smaller cones are filled up with the machine's own tile.
        self.cone_offsets = np.zeros((16, cones.sum((1, 2)).max(), 2), np.int32)
        for offsets, cone in zip(self.cone_offsets, cones, strict=True):
            offsets[: cone.sum()] = np.stack([DX[cone], DY[cone]], -1)

    def half_sizes(self, base: int) -> tuple[int, int]:
        """How far the footprint extends from its centre, in rows and in columns."""
        across, along = self.width // 2, self.length // 2
        return (along, across) if base % 2 else (across, along)

    def footprint(self, pose: Pose) -> np.ndarray:
        rows, columns = self.half_sizes(pose.base)
        return (abs(DX - pose.x) <= rows) & (abs(DY - pose.y) <= columns)

    def route(self, pose: Pose, drive: Drive) -> tuple[Pose, np.ndarray]:
        """Where a drive ends, and every tile that must be free for it. If any part fails, all of it does."""
        parts = [(drive.gear, 0), (0, drive.turn), (drive.gear * abs(drive.turn), 0)]
        needed = np.zeros(DX.shape, bool)
        for gear, turn in filter(any, parts):
            if turn:
                needed |= self._swing(pose, turn)
            dx, dy = gear * STRIDE * HEADINGS[pose.base]
            pose = Pose(pose.x + dx, pose.y + dy, (pose.base + turn) % 4)
            needed |= self.footprint(pose)
        return pose, needed

    def _swing(self, pose: Pose, turn: int) -> np.ndarray:
        """The two opposite corners that a turning base sweeps."""
        across, along = self.width // 2 + 1, self.length // 2
        if (turn == CLOCKWISE) == (pose.base % 2 == 0):
            low, high, width = 0, across, along
        else:
            low, high, width = -along, 0, across

        def corner(dx: np.ndarray, dy: np.ndarray) -> np.ndarray:
            return (low <= dx) & (dx <= high) & (dy >= 0) & (dy <= width)

        return corner(DX - pose.x, DY - pose.y) | corner(pose.x - DX, pose.y - DY)


def ring(inner: float, outer: float, x: int = 0, y: int = 0) -> np.ndarray:
    """The window tiles between two distances from the offset (x, y)."""
    distance = np.hypot(DX - x, DY - y)
    return (inner <= distance) & (distance <= outer)
