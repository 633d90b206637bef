"""Solve instance files on request, in any version of moportfolio that the interpreter has.

Each line of standard input is a JSON list [path, keywords of `solve`], and is answered by one line
of JSON. Only the documented interface is used, so that an older checkout can run this file.
"""

import hashlib
import json
import sys
import time
from functools import cache

import moportfolio as mp

if __name__ == "__main__":
    read_instance = cache(mp.read)
    for line in sys.stdin:
        path, keywords = json.loads(line)
        instance = read_instance(path)
        start_time = time.perf_counter()
        front = mp.solve(instance, **keywords)
        seconds = time.perf_counter() - start_time
        totals = [
            [total.as_integer_ratio() for total in front.totals(name)]
            for name in instance.objectives
        ]
        digest = hashlib.sha256(repr(totals).encode()).hexdigest()
        print(json.dumps({"seconds": seconds, "status": front.status, "front": digest}), flush=True)
