"""Write charts for TensorBoard and for Weights & Biases. Every chart's x axis is the run's count of steps."""

import contextlib
import hashlib
import importlib.util
import json
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.histogram.summary_v2 import histogram_pb
from tensorboard.plugins.text.summary_v2 import text_pb

from playloop.config.settings import WatchSettings
from playloop.play import video
from playloop.plugins.errors import RunError, UserError, how_to_install


class TensorBoard:
    """One file of events, which goes on from `steps`."""

    def __init__(self, folder: Path, steps: int) -> None:
        # TensorBoard reads files in the order of their names.
        self._path = folder.absolute() / f"events.out.tfevents.{time.time():.6f}"
        # TensorBoard's own writer works in a thread, whose failure on a full disk prints a traceback.
        with self._writing():
            self._writer = tf.io.TFRecordWriter(os.fsencode(self._path))
        self._add(0, file_version="brain.Event:2")
        # Tells TensorBoard to forget whatever a killed run charted beyond its last checkpoint.
        self._add(steps + 1, session_log=SessionLog(status=SessionLog.START))

    def scalars(self, steps: int, scalars: Mapping[str, float]) -> None:
        values = [Summary.Value(tag=tag, simple_value=value) for tag, value in scalars.items()]
        self._add(steps, summary=Summary(value=values))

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

    def close(self) -> None:
        with contextlib.suppress(tf.errors.OpError):  # Only after a write that has already failed.
            self._writer.close()

    def _add(self, steps: int, **content: Any) -> None:
        if "summary" in content:  # TensorBoard's helpers may build TensorFlow's own copy of a message type.
            content["summary"] = Summary.FromString(content["summary"].SerializeToString())
        with self._writing():
            self._writer.write(Event(wall_time=time.time(), step=steps, **content).SerializeToString())
            self._writer.flush()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except tf.errors.OpError as error:
            raise RunError(f"Could not write {self._path}: {error.message}.") from None


class WeightsAndBiases:
    """The run's scalars in a Weights & Biases project. A continued run goes on under the same id."""

    def __init__(self, watch: WatchSettings, folder: Path, settings: Mapping[str, Any], run_id: str) -> None:
        # A log folder called wandb in the current folder would import as an empty package.
        found = importlib.util.find_spec("wandb")
        if found is None or found.origin is None:
            raise UserError(f"--project needs Weights & Biases. {how_to_install('wandb')}")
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
        # Its own step counter only rises, so it would drop the points of a run that goes on from an earlier
        # checkpoint. A value of ours serves as the x axis instead.
        self._run.define_metric("*", step_metric="global_step")

    def scalars(self, steps: int, scalars: Mapping[str, float]) -> None:
        self._run.log({**scalars, "global_step": steps})

    def close(self) -> None:
        self._run.finish()
