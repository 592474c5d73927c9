"""The T-maze's settings."""

from dataclasses import dataclass

from playloop.plugins import UserError, setting


@dataclass(frozen=True)
class TMazeSettings:
    """The hall's length and the time limit."""

    size: int = setting(6, "Cells in the hall, from the cue to the junction.", at_most=1_000_000)
    time_limit: int = setting(
        10_000, "Steps after which an episode is cut, as a failure.", at_least=1, at_most=2**31 - 1
    )

    def __post_init__(self) -> None:
        if self.size < 2:
            raise UserError(
                f"--size {self.size} leaves no room for both the cue and the junction. Make it at least 2."
            )
        if self.time_limit < self.size:
            raise UserError(
                f"No episode could reach an arm of a hall of {self.size:,} within {self.time_limit:,} steps. "
                "Raise --time_limit."
            )
