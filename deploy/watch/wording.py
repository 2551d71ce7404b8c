"""A status in words."""

import time

from deploy.runtime import Role
from deploy.watch.status import ENDED, Status

UNITS: dict[Role, str] = {
    "actor": "decisions",
    "replay": "transitions",
    "learner": "updates",
    "evaluator": "decisions",
}
LIMITED_BY: dict[Role, str] = {
    "learner": "they wait for the learner, which needs a GPU or more learner.threads",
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


def why_more_actors_cannot_help(status: Status) -> str | None:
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

    lines += ["", f"{'stage':10}{'running':>8}{'pending':>9}{'restarts':>10}{'waiting':>9}  rate"]
    for role, stage in status.stages.items():
        states = [worker.state for worker in status.workers if worker.role == role]
        pending = states.count("pending") + states.count("starting")
        lines.append(
            f"{role:10}{states.count('running'):8}{pending:9}{stage.restarts:10}"
            f"{number(stage.waiting_share, '.0%'):>9}  {stage.rate:,.0f} {UNITS[role]}/s"
        )
    reason = why_more_actors_cannot_help(status)
    advice = f"More actors cannot help: {reason}." if reason else "Add actors with flapx scale."
    verdict = f"{status.bottleneck}. {advice}" if status.bottleneck else "not known yet"
    return "\n".join([*lines, "", f"bottleneck: {verdict}", f"metrics: {status.metrics_url}"])
