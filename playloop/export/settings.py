"""The settings of the export command. Needs no TensorFlow."""

from dataclasses import dataclass
from typing import Literal

from playloop.plugins.errors import UserError
from playloop.plugins.settings import setting


@dataclass(frozen=True)
class ExportSettings:
    """Exporting"""

    out_path: str | None = setting(
        None, "The folder to write; by default OUTPUT_DIR/exports/RUN.", aliases=("out", "output")
    )
    formats: tuple[Literal["keras", "saved_model"], ...] = setting(
        ("keras", "saved_model"), "Which of keras and saved_model to write.", aliases=("format",)
    )
    if_output_exists: Literal["fail", "overwrite"] = setting("fail", "If that folder holds an export.")

    def __post_init__(self) -> None:
        if not self.formats:
            raise UserError("--formats is empty. Give keras, saved_model or both.")
