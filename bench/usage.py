"""LOG COMMAND... runs the command, and prints its wall seconds, CPU seconds and peak memory in MiB.

A child's peak is counted from its parent's size at the fork, so the parent has to be as small as this one.
SIGTERM ends a command that would go on for ever.
"""

import json
import os
import signal
import subprocess
import sys
import time


def main(log: str, *command: str) -> None:
    is_ended = False

    def end() -> None:
        nonlocal is_ended
        is_ended = True
        os.kill(process.pid, signal.SIGKILL)

    with open(log, "w") as output:
        start = time.monotonic()
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        signal.signal(signal.SIGTERM, lambda *_: end())
        _, status, usage = os.wait4(process.pid, 0)
    print(json.dumps([time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024]))
    sys.exit(1 if status and not is_ended else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
