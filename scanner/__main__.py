"""The `scanner` command."""

import gc
import os
import signal
import sys


def main() -> None:
    if sys.argv[1:2] == ["run"]:
        # By default these kill a process. They wait here until the daemon has its handlers.
        operators = (signal.SIGUSR1, signal.SIGUSR2, signal.SIGHUP, signal.SIGTERM, signal.SIGINT)
        signal.pthread_sigmask(signal.SIG_BLOCK, operators)

    # Discovery's arrays are small, and more threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make objects that last, and searching them for garbage is a quarter of start-up.
    gc.disable()
    from scanner.cli.app import run

    gc.freeze()
    gc.enable()
    sys.exit(run())


if __name__ == "__main__":
    main()
