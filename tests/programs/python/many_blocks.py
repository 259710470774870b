"""What a long-lived process keeps of its blocks, and of its work between them."""

import json
import os
import tempfile

import clprof
from counter import Counter


def held() -> dict[str, int]:
    with open("/proc/self/maps") as maps:
        shared = sum("s " in line.split()[1] + " " for line in maps)
    folders = {"descriptors": "/proc/self/fd", "threads": "/proc/self/task", "files": tempfile.gettempdir()}
    return {"shared_mappings": shared, **{name: len(os.listdir(folder)) for name, folder in folders.items()}}


def resident_kib() -> int:
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[1]) * os.sysconf("SC_PAGESIZE") // 1024


def work(blocks: int) -> None:
    for _ in range(blocks):
        with clprof.profile() as profile:
            counter.launch(3)
        assert len(profile.commands()) == 3
        for _ in range(2000):
            counter.allocate(64)
            counter.launch()
            counter.queue.finish()


clprof.enable()
counter = Counter("inc_1us")
work(5)
before, before_kib = held(), resident_kib()
work(15)

# A child that is forked inside a block must neither end it nor remove its trace.
with clprof.profile() as forked:
    if (child := os.fork()) != 0:
        os.waitpid(child, 0)
        counter.launch()
if child == 0:
    del forked
    os._exit(0)
launches = len(forked.commands())
del forked
print(json.dumps({"before": before, "after": held(), "grown_kib": resident_kib() - before_kib, "forked": launches}))
