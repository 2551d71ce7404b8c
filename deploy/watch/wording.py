"""Figures, tables and a status in words."""

import time
from collections.abc import Sequence

from deploy.runtime import Role
from deploy.watch.status import ENDED, Status

UNITS: dict[Role, str] = {
    "actor": "decisions",
    "replay": "transitions",
    "learner": "updates",
    "evaluator": "decisions",
}
LIMITED_BY: dict[Role, str] = {
    "learner": "they wait for the learner; it takes a faster device or a lower replay.ratio",
    "replay": "they wait for replay; raise actor.chunk_decisions or learner.prefetch",
}


def clock_time(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02d}:{second:02d}" if hours else f"{minute}:{second:02d}"


def number(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def aligned(rows: Sequence[Sequence[str]], sides: str) -> list[str]:
    """Takes < or > for each column. A line is never wrapped, so it can be copied or searched."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    styles = [f"{side}{width}" for side, width in zip(sides, widths, strict=True)]
    return ["  ".join(map(format, row, styles, strict=True)).rstrip() for row in rows]


def why_more_actors_cannot_help(status: Status) -> str | None:
    driver = status.driver.pid, status.driver.host
    if {(worker.pid, worker.node) for worker in status.workers} == {driver}:
        return "a --serial run has one process; resume it without --serial"
    if status.bottleneck in LIMITED_BY:
        return LIMITED_BY[status.bottleneck]
    if status.spare_cores is not None and status.spare_cores <= 0:
        return "the learner and the actors already fill this machine's cores"
    return None


def describe(status: Status) -> str:
    lines = [
        f"{status.run}: {status.state} after {clock_time(status.seconds)} of training; "
        f"{status.frames:,} frames, {status.updates:,} updates",
        f"best agent: {status.best_skill or 'not judged yet'}",
    ]
    saved_at = status.checkpoint_saved_at
    lines.append(
        "checkpoint: " + (f"{clock_time(time.time() - saved_at)} old" if saved_at else "none yet")
    )
    if failures := sum(status.save_failures.values()):
        lines.append(f"warning: {failures:,} saves have failed; see the log")
    if status.state == "lost":
        lines.append("Its driver is dead or frozen, or cannot write its status.")
    if status.state in ENDED:
        return "\n".join(lines)

    rows = [["stage", "running", "pending", "restarts", "waiting", "rate"]]
    for role, stage in status.stages.items():
        states = [worker.state for worker in status.workers if worker.role == role]
        counts = states.count("running"), states.count("pending") + states.count("starting")
        waiting, rate = number(stage.waiting_share, ".0%"), f"{stage.rate:,.0f} {UNITS[role]}/s"
        rows.append([role, *map(str, counts), str(stage.restarts), waiting, rate])
    lines += ["", *aligned(rows, "<>>>><")]
    reason = why_more_actors_cannot_help(status)
    advice = f"More actors cannot help: {reason}." if reason else "Add actors with flapx scale."
    verdict = f"{status.bottleneck}. {advice}" if status.bottleneck else "not known yet"
    return "\n".join([*lines, "", f"bottleneck: {verdict}", f"metrics: {status.metrics_url}"])
