"""Run a command, then print its wall time in seconds and its peak memory in bytes.

This is a script of its own because a child's peak memory starts from its parent's, and the
benchmark's process is larger than the command that it measures.
"""

import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    start_time = time.perf_counter()
    subprocess.run(sys.argv[1:], check=True)
    seconds = time.perf_counter() - start_time
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    print("\n", seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * bytes_per_unit)
