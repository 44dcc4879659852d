"""Running a command in a process of its own, forked from one that has done the imports.

Importing takes most of a second, and the tests run hundreds of commands. Daemons, and the tests
of packaging and of the tutorial, start the ordinary way.
"""

import multiprocessing
import os
import sys
import time

from scanner.__main__ import main

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["scanner.cli.app", "jinja2"])


def fork_scanner(arguments, environment, folder, stdout, stderr):
    process = _CONTEXT.Process(target=_run, args=(arguments, environment, folder, stdout, stderr))
    process.start()
    return process


def _run(arguments, environment, folder, stdout, stderr):
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    os.chdir(folder)
    for number, path in ((1, stdout), (2, stderr)):
        os.dup2(os.open(path, os.O_WRONLY), number)
    sys.argv = ["scanner", *arguments]
    main()
