"""top.py CLPROF [SECONDS]: the resident memory of `clprof top` while a program makes things without end.

Each axis of tests/programs/grow.c runs on the mock driver for SECONDS (120). The heap is printed eight
times, and should stop growing once the kept recording and the window are full.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
AXES = ["launches", "queues", "threads", "programs", "buffers", "processes"]
SAMPLES = 8


def heap_mib(pid: int) -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("RssAnon:")) // 1024


def main() -> None:
    clprof = sys.argv[1]
    seconds = float(sys.argv[2]) if len(sys.argv) > 2 else 120
    subprocess.run(["make", "-s", "-C", ROOT / "tests/mock-icd"], check=True)
    mock = {"OCL_ICD_VENDORS": str(ROOT / "target/mock-icd"), "MOCK_KERNEL_NS": "100"}
    with tempfile.TemporaryDirectory() as folder:
        grow, source = f"{folder}/grow", str(ROOT / "tests/programs/grow.c")
        compiler = ["cc", "-O2", "-pthread", f"-I{ROOT}/include", "-o", grow, source]
        subprocess.run([*compiler, "-lOpenCL", "-ldl"], check=True)
        for axis in AXES:
            command = [clprof, "top", "--", grow, axis, str(10**15)]
            with subprocess.Popen(command, env=os.environ | mock, stdout=subprocess.DEVNULL) as top:
                sizes = []
                for _ in range(SAMPLES):
                    time.sleep(seconds / SAMPLES)
                    sizes.append(heap_mib(top.pid))
                top.terminate()
            print(f"{axis:10}", *(f"{size:4}" for size in sizes), "MiB", flush=True)


if __name__ == "__main__":
    main()
