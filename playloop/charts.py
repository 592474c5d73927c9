"""Write a run's charts: always for TensorBoard, and to Weights & Biases when a project is named."""

import hashlib
import importlib.util
import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.histogram.summary_v2 import histogram_pb
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from playloop import video
from playloop.plugins.errors import UserError
from playloop.settings import WatchSettings


class Charts:
    """Every chart's x axis is the run's count of steps."""

    def __init__(self, folder: Path, steps: int, mirror: "WeightsAndBiases | None" = None) -> None:
        self._mirror = mirror
        # TensorBoard reads files in the order of their names, which begin with the second of their making.
        if any(folder.glob(f"events.out.tfevents.{int(time.time())}.*")):
            time.sleep(1)
        self._writer = EventFileWriter(str(folder), flush_secs=5)
        # Tells TensorBoard to forget whatever a killed run charted beyond its last checkpoint.
        self._add(steps + 1, session_log=SessionLog(status=SessionLog.START))

    def scalars(self, steps: int, scalars: Mapping[str, float]) -> None:
        finite = {tag: value for tag, value in scalars.items() if np.isfinite(value)}
        self._add(
            steps, summary=Summary(value=[Summary.Value(tag=tag, simple_value=finite[tag]) for tag in finite])
        )
        if self._mirror:
            self._mirror.log(steps, finite)

    def histograms(self, steps: int, histograms: Mapping[str, np.ndarray]) -> None:
        for tag, values in histograms.items():
            self._add(steps, summary=histogram_pb(tag, values))

    def settings(self, steps: int, title: str, settings: Mapping[str, Any]) -> None:
        # Indented lines are a code block in Markdown, so users' text stays text.
        lines = [
            *title.splitlines(),
            "",
            *(f"{name} = {json.dumps(value)}" for name, value in settings.items()),
        ]
        self._add(steps, summary=text_pb("settings", "\n".join(f"    {line}" for line in lines)))

    def clip(self, steps: int, tag: str, frames: list[np.ndarray], rate: float = 1.0) -> None:
        height, width, _ = frames[0].shape
        image = Summary.Image(
            height=height, width=width, colorspace=3, encoded_image_string=video.gif_bytes(frames, rate)
        )
        self._add(steps, summary=Summary(value=[Summary.Value(tag=tag, image=image)]))

    def flush(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()

    def _add(self, steps: int, **content: Any) -> None:
        for key, message in content.items():
            # TensorBoard's helpers may build TensorFlow's own copy of a message type.
            if key == "summary":
                content[key] = Summary.FromString(message.SerializeToString())
        self._writer.add_event(Event(wall_time=time.time(), step=steps, **content))


class WeightsAndBiases:
    def __init__(self, watch: WatchSettings, folder: Path, settings: Mapping[str, Any], run_id: str) -> None:
        # Its own log folder, if the command runs beside one, would import as an empty package.
        found = importlib.util.find_spec("wandb")
        if found is None or found.origin is None:
            raise UserError(
                "--project needs Weights & Biases. In Playloop's folder, run: pip install '.[wandb]'"
            )
        import wandb

        try:
            self._run = wandb.init(
                project=watch.project,
                group=watch.group,
                name=folder.name,
                id=hashlib.sha256(run_id.encode()).hexdigest()[:16],
                resume="allow",
                dir=folder,
                config=dict(settings),
                allow_val_change=True,
                settings=wandb.Settings(console="off", silent=True, init_timeout=60, login_timeout=60),
            )
        except wandb.Error as error:
            raise UserError(
                f"Weights & Biases did not start: {error} Run `wandb login`, or set WANDB_MODE=offline."
            ) from None

    def log(self, steps: int, scalars: Mapping[str, float]) -> None:
        self._run.log(dict(scalars), step=steps)

    def close(self) -> None:
        self._run.finish()
