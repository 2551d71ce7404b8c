"""Exports the panels' curves as TensorBoard's event files."""

import time
from collections.abc import Sequence
from pathlib import Path

from common.extras import require
from deploy.plots.choices import Axis
from deploy.plots.panels import Panel
from deploy.plots.runs import Run
from deploy.plots.timeline import Timeline

FILE = "events.out.tfevents.flapx"


class EventFiles:
    """A run's first export starts its file. Later ones append, which TensorBoard follows."""

    def __init__(self) -> None:
        self._event = require("tensorboard.compat.proto.event_pb2", "tensorboard").Event
        self._records = require("tensorboard.summary.writer.record_writer", "tensorboard")
        self._last_steps: dict[Path, dict[str, int]] = {}

    def write(self, run: Run, folder: Path, panels: Sequence[Panel], axis: Axis) -> None:
        timeline, now = Timeline(run.history(), axis), time.time()
        is_new = folder not in self._last_steps
        last_steps = self._last_steps.setdefault(folder, {})
        events = [self._event(wall_time=now, file_version="brain.Event:2")] * is_new
        for panel in (panel for panel in panels if panel.suits(run.config)):
            for x, y in zip(*panel.trace(timeline).line, strict=True):
                if (step := round(x)) > last_steps.get(panel.name, -1):
                    last_steps[panel.name] = step
                    summary = {"value": [{"tag": panel.name, "simple_value": y}]}
                    events.append(self._event(wall_time=now, step=step, summary=summary))
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / FILE).open("wb" if is_new else "ab") as file:
            writer = self._records.RecordWriter(file)
            for event in events:
                writer.write(event.SerializeToString())
