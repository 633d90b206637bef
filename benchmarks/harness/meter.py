"""Run a command, then print its wall time in seconds and its peak memory in bytes.

This is a script of its own because a child's peak memory starts from its parent's, and the
benchmark's process is larger than the command that it measures.
"""

import subprocess
import sys
import time
lazy import resource

if __name__ == "__main__":
    start_time = time.perf_counter()
    subprocess.run(sys.argv[1:], check=True)
    seconds, byte_count = time.perf_counter() - start_time, float("nan")
    if sys.platform != "win32":  # Windows keeps no peak memory of finished child processes.
        bytes_per_unit = 1 if sys.platform == "darwin" else 1024
        byte_count = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * bytes_per_unit
    print("\n", seconds, byte_count)
