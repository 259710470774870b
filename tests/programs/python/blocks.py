"""Profiles blocks, and prints what each saw as JSON.

With "imported", PyOpenCL is imported before `enable()`. With "alone", nothing else records the process.
"""

import contextlib
import json
import os
import sys
import threading
import warnings

import clprof

if "imported" in sys.argv:
    import pyopencl  # noqa: F401
clprof.enable()

import pyopencl as cl  # noqa: E402
from counter import Counter  # noqa: E402


def launches(profile: clprof.Profile) -> list[str]:
    return [row["state"] for row in profile.commands() if row["name"] == "inc"]


warnings.filterwarnings("error", "clprof")
counter = Counter()
clprof.name_object(counter.buffer, "counts")
counter.launch(2)

# Nothing waits for these launches but the end of the block.
with clprof.profile() as first:
    counter.launch(5)
    kept = counter.allocate(4096)
counter.launch(100)
first.save("first.saved")

with contextlib.suppress(KeyError), clprof.profile() as outer:
    thread = threading.Thread(target=counter.launch)
    thread.start()
    thread.join()
    with clprof.profile() as inner:
        counter.launch(2)
    with clprof.profile() as empty:
        pass
    counter.launch(4)
    raise KeyError

gate = cl.UserEvent(counter.context)
with warnings.catch_warnings(record=True) as warned:
    warnings.simplefilter("always")
    with clprof.profile(wait=0.05) as blocked:
        counter.launch(1, after=[gate])
    waited = str(warned[0].message)
    timed_while_blocked = launches(blocked).count("timed")
gate.set_status(cl.command_execution_status.COMPLETE)

report = first.report()
seen = {
    "first": launches(first),
    "calls": [row["name"] for row in first.calls() if "Enqueue" in row["name"]],
    "allocations": [row["bytes"] for row in first.allocations()],
    "kernels": {row["name"]: row["count"] for row in report["kernels"]},
    "buffers": [row["name"] for row in report["buffers"] if row["kernels"]],
    "warnings": [warning for warning in report["warnings"] if "alone" in sys.argv or "still running" not in warning],
    "is_in_text": "inc" in str(first),
    "nested": [len(launches(profile)) for profile in (outer, inner, empty)],
    "blocked": [waited.startswith("clprof waited 0.05 s"), timed_while_blocked],
    "result": counter.result(),
}
with open("/proc/self/maps") as maps:
    loaders = {line.split()[-1] for line in maps if "libOpenCL" in line}
print(json.dumps({"seen": seen, "loaders": list(map(os.path.dirname, loaders))}))
