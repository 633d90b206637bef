"""Scheduling, checkpoints, statistics and output of studies."""

import os

# A timed solve must not be interpreted. Worker processes inherit this.
os.environ["MOPORTFOLIO_BACKGROUND_COMPILE"] = "0"
