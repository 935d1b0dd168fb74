"""A full disk, stood in for by a limit on the size of files."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import chat, rows, run_python, write_chats

pytestmark = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux")


def test_spans_are_whole_once_there_is_room_again_and_flush_tells_the_truth():
    done = run_python("""
import asyncio, pathlib, resource
import spanscore
from spanscore.adk.conversing import converse
from support import agent

def run(session):
    asyncio.run(converse(agent("a", ["We open at 9."]), ["At 9?"], session_id=session))
    print(spanscore.flush(30))

spanscore.instrument(output_dir="out")
run("before")
limits = resource.getrlimit(resource.RLIMIT_FSIZE)
size = next(pathlib.Path("out").glob("*.jsonl")).stat().st_size
resource.setrlimit(resource.RLIMIT_FSIZE, (size + 1000, limits[1]))
run("during")
resource.setrlimit(resource.RLIMIT_FSIZE, limits)
run("after")
""")
    assert done.stdout.split() == ["True", "False", "True"]
    assert {row["session_id"] for row in rows("out")} == {"before", "after"}


def assert_one_line_and_exit_2(done, cause):
    assert done.returncode == 2
    assert len(done.stderr.splitlines()) == 1
    assert cause in done.stderr


@pytest.mark.parametrize("command", [["gate"], ["score"], ["score", "--json"]])
def test_a_full_standard_output(command):
    path = write_chats("chat.jsonl", [chat("U: At 9:00?", "A: We open at 9:00.")])
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            [sys.executable, "-m", "spanscore", *command, path],
            stdout=full,
            stderr=subprocess.PIPE,
            text=True,
        )
    assert_one_line_and_exit_2(done, "No space left")


def test_a_full_temporary_folder(berlin_recording):
    line = Path(berlin_recording).read_text()
    trace_id = line.partition('"traceId":')[2].split('"')[1]
    Path("many.jsonl").write_text("".join(line.replace(trace_id, f"{n:032x}") for n in range(1, 400)))
    limited = ["sh", "-c", 'ulimit -f 500; exec "$@"', "sh", sys.executable]
    done = subprocess.run(
        [*limited, "-m", "spanscore", "score", "many.jsonl"], capture_output=True, text=True
    )
    assert_one_line_and_exit_2(done, "temporary folder")
