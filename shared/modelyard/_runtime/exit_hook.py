"""Ends child processes with their parent, also one that is killed with SIGKILL."""

import os
import subprocess

# The script that kills the process group `$1`.
KILL_GROUP = 'kill -s KILL -- "-$1" 2>/dev/null'


class ExitHook:
    """Runs a shell script when this process ends, or sooner on `run`.

    A small shell waits for a pipe to close, so it works on children that are frozen or are other people's programs.
    """

    def __init__(self, script: str, *arguments: object) -> None:
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", f"read _; {script}", "exit-hook", *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.defpath, "PYTHONPATH": os.environ.get("PYTHONPATH", "")},
            start_new_session=True,
        )

    def run(self) -> None:
        if self._shell.returncode is None:
            self._shell.communicate()

    def cancel(self) -> None:
        self._shell.kill()
        self._shell.communicate()
