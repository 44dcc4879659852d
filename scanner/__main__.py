"""The `scanner` command."""

import signal
import sys


def main() -> None:
    if sys.argv[1:2] == ["run"]:
        # By default these kill a process. They wait here until the daemon has its handlers.
        operators = (signal.SIGUSR1, signal.SIGUSR2, signal.SIGHUP, signal.SIGTERM, signal.SIGINT)
        signal.pthread_sigmask(signal.SIG_BLOCK, operators)

    from scanner.cli.app import run

    sys.exit(run())


if __name__ == "__main__":
    main()
