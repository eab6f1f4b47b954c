"""A small graded class for the desk's tests, and a desk server for it."""

import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager

from tests.courses import (
    GRADER_SIDE_ANSWERS,
    GRADER_SIDE_CELLS,
    SCRIPTS,
    SampleCourse,
    make_cell,
    make_markdown_cell,
    make_written_cell,
)

TIMEOUT_SECONDS = 120  # only a failing run waits this long

PLOT = """
from IPython.display import SVG
size = int(40 * length(np.array([3.0, 4.0])))
SVG(f'<svg xmlns="http://www.w3.org/2000/svg" width="600" height="400"><circle r="{size}"/></svg>')
"""
SOLUTION = """So that signs cannot cancel, and large values count for more.
=== BEGIN MARK SCHEME ===
- 2: Signs cannot cancel.
- 1: Large values count for more.
- -1: Says that squares are faster.

Accept any word for cancel.
=== END MARK SCHEME ==="""
CELLS = [
    *GRADER_SIDE_CELLS[:-2],
    make_cell(PLOT),
    make_markdown_cell("Why are the values squared?"),
    make_written_cell("why", 3, SOLUTION),
]

SHARED_ANSWER = "Otherwise $-x$ would cancel $x$."
LONG_ANSWER = "Squaring makes every term positive, so that no term can undo another one. " * 9
UNSAFE_ANSWER = """<script>window.ran = 1</script><img src=x onerror="window.ran = 1">
![far](http://localhost:9/far.png) [link](javascript:window.ran=1) ![mine](sketch.svg)"""
SKETCH = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="window.ran = 1"/>'
#: Two spellings of one mistake, and another mistake.
NO_ROOT = "def length(values):\n    return total(values)  # by s1"
NO_ROOT_VARIANT = "def length(values):\n    return float(np.dot(values, values))"
RAISES = "def length(values):\n    return values[99]"


def create_graded_course(root):
    """s1 and s2 wrote the same, s5 wrote nothing, s6's file is corrupt, and s7 sent two copies."""
    course = SampleCourse.create(
        root, CELLS, f"c.Exchange.root = {str(root.parent / 'exchange')!r}"
    )
    course.submit(
        s1=GRADER_SIDE_ANSWERS | {"why": SHARED_ANSWER, "length": NO_ROOT},
        s2=GRADER_SIDE_ANSWERS
        | {"why": SHARED_ANSWER.replace(" ", "  "), "length": NO_ROOT_VARIANT},
        s3=GRADER_SIDE_ANSWERS | {"why": LONG_ANSWER, "length": RAISES},
        s4=GRADER_SIDE_ANSWERS | {"why": UNSAFE_ANSWER},
        s5=GRADER_SIDE_ANSWERS,
        s6=b'{"cells": [',
        s7=GRADER_SIDE_ANSWERS | {"why": "A draft."},
    )
    course.write_file("submitted/s4/hw/sketch.svg", SKETCH)
    course.write_file(
        "submitted/s7/hw/final.ipynb",
        course.fill_notebook(GRADER_SIDE_ANSWERS | {"why": "The last word."}),
    )
    course.grade("--jobs=1", exit_code=1)
    return course


_graded_courses = []


def get_graded_course(tmp_path_factory):
    """Return the course of `create_graded_course`, graded once per session. Do not modify it."""
    if not _graded_courses:
        _graded_courses.append(create_graded_course(tmp_path_factory.mktemp("graded") / "course"))
    return _graded_courses[0]


def copy_graded_course(tmp_path_factory, root):
    """Return a copy at `root` of the session's graded course."""
    return SampleCourse(shutil.copytree(get_graded_course(tmp_path_factory).root, root))


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def run_desk_server(course, home, *options, port=0):
    """Run `autograder mark`. Yield the server's process, the desk's URL and the token."""
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("JUPYTER", "XDG"))
    }
    env = inherited | {"HOME": str(home), "JUPYTER_RUNTIME_DIR": str(home)}
    command = [
        SCRIPTS / "autograder",
        "mark",
        *options,
        "--no-browser",
        "--ip=127.0.0.1",
        f"--port={port}",
    ]
    server = subprocess.Popen(
        command, cwd=course.root, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    )
    try:
        is_listening = (home / f"jpserver-{server.pid}-open.html").exists
        wait_until(lambda: is_listening() or server.poll() is not None)
        server_info = json.loads((home / f"jpserver-{server.pid}.json").read_text())
        yield server, f"{server_info['url']}desk", server_info["token"]
    finally:
        server.terminate()
        try:
            server.wait(TIMEOUT_SECONDS)
        finally:
            server.kill()
