"""Run a command, and save its exit code, seconds and peak bytes: timer.py FILE TIMEOUT COMMAND...

A child's peak memory starts from its parent's, so the parent must be a process as small as this.
"""

import os
import signal
import sys
import time
from contextlib import suppress


def main(result_path: str, timeout: str, *command: str) -> None:
    def kill_child(*_: object) -> None:
        with suppress(ProcessLookupError):  # it has just ended
            os.kill(child, signal.SIGKILL)

    start = time.perf_counter()
    child = os.posix_spawnp(command[0], command, os.environ)
    signal.signal(signal.SIGALRM, kill_child)
    signal.setitimer(signal.ITIMER_REAL, float(timeout))
    _, status, usage = os.wait4(child, 0)
    signal.setitimer(signal.ITIMER_REAL, 0)
    seconds = time.perf_counter() - start
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    with open(result_path, "w") as file:
        print(os.waitstatus_to_exitcode(status), seconds, peak, file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])
