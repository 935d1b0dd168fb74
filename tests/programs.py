"""Real programs for tests: found or skipped, started on loopback, and stopped."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest
from support import ROOT


def missing(what):
    """CI sets this variable, so that nothing there can be skipped for lack of a program."""
    (pytest.fail if os.environ.get("REQUIRE_TEST_PROGRAMS") else pytest.skip)(what)


def program(name):
    folders = [ROOT / "collector/.cache/bin", ROOT / ".cache/tools/bin"]
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    return found or missing(f"{name} is not set up; see collector/setup.sh and .ci/run")


def installed(path):
    found = ROOT / ".cache" / path
    return found if found.exists() else missing(f".cache/{path} is not set up; see tests/stack/setup.sh")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def eventually(check, seconds=90):
    """The first truthy result of `check`."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if result := check():
                return result
        time.sleep(0.1)
    raise AssertionError(f"{check} did not come true in {seconds} s")


@contextmanager
def running(command, port, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    with subprocess.Popen(list(map(str, command)), env=environment, start_new_session=True) as process:
        try:
            eventually(
                lambda: (
                    process.poll() is not None or not socket.create_connection(("127.0.0.1", port)).close()
                )
            )
            assert process.poll() is None, f"{command[0]} exited at once"
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
