"""Stops what a killed launcher started. Its exit hook runs this, with the launcher's process id."""

import sys

from modelyard._runtime.processes import marked, stop

LAUNCHER_PID = "MODELYARD_LAUNCHER_PID"

if __name__ == "__main__":
    stop(marked(LAUNCHER_PID, sys.argv[1]), grace_seconds=10)
