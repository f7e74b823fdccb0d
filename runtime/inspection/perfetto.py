"""An episode in the Trace Event format, which Perfetto and Chrome read."""

from typing import Any

import numpy as np

from hierarq.runtime.inspection.recording import Recording
from hierarq.runtime.inspection.situations import read
from hierarq.runtime.inspection.subject import Subject

STEP = 1_000  # microseconds
MOST_COUNTERS = 64
SIGNATURE = '{"otherData": {"writer": "hierarq"'


def events(subject: Subject, recording: Recording) -> dict[str, Any]:
    place = {"pid": 1, "tid": 1}
    found: list[dict[str, Any]] = [
        {"ph": "M", "name": "process_name", "args": {"name": f"episode {recording.number}"}},
        {"ph": "M", "name": "thread_name", "args": {"name": "call stack"}},
    ]
    for call in recording.calls:
        kind = subject.program.spec.nodes[call.node].kind
        notes = {"outcome": call.outcome.name.lower(), "cause": call.cause.text}
        found.append(_slice(call.text, kind, call.start, call.end, notes))
    for step, (action, reward) in enumerate(zip(recording.actions, recording.rewards, strict=True)):
        name = subject.words.action(action)
        found.append(_slice(name, "action", step, step + 1, {"step": step, "reward": reward}))

    columns = subject.words.columns
    counters = {
        name: read(recording.cells, [columns[name]])[:, 0] for name in list(columns)[:MOST_COUNTERS]
    }
    for name, values in (counters | {"return": np.cumsum([0.0, *recording.rewards])}).items():
        changes = (np.diff(values, prepend=np.nan) != 0) & np.isfinite(values)
        for step in np.flatnonzero(changes).tolist():
            args = {"value": float(values[step])}
            found.append({"ph": "C", "name": name, "ts": step * STEP, "args": args})
    return {
        "otherData": {"writer": "hierarq"},
        "displayTimeUnit": "ms",
        "traceEvents": [each | place for each in found],
    }


def _slice(name: str, kind: str, start: int, end: int, notes: dict[str, Any]) -> dict[str, Any]:
    times = {"ts": start * STEP, "dur": (end - start) * STEP}
    return {"ph": "X", "name": name, "cat": kind, **times, "args": notes}
