"""Whole commands with other sandboxes, with none, within quotas, and while suspended."""

import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import proclimits
import psutil
import pytest
from click.testing import CliRunner

from autograder.batch import executors
from autograder.cli import main
from autograder.course.spec import build_kernel_settings
from tests.batch.test_interruptions import start_grading
from tests.courses import (
    GRADER_SIDE_ANSWERS,
    GRADER_SIDE_CELLS,
    IN_KERNEL_ANSWERS,
    NO_SANDBOX_COMMAND_PREFIX,
    SCRIPTS,
    SampleCourse,
)
from tests.execution.test_each_sandbox import MACHINES, skip_unless_possible


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Docker, as a user", "Docker with no Landlock"])
def test_grade_names_the_sandbox_and_gives_the_same_scores(name):
    machine, sandbox_name = MACHINES[name]
    skip_unless_possible(machine)
    with tempfile.TemporaryDirectory() as home:
        course = SampleCourse.create(Path(home, "course"), GRADER_SIDE_CELLS)
        attempts = {
            "reads": f"open('{course.root}/source/hw/hw.ipynb')",
            "spawns": "import subprocess; [subprocess.Popen(['sleep', '9']) for _ in range(99)]",
            "works": "from joblib import Parallel, delayed; Parallel(2)([delayed(abs)(1)] * 2)",
            "tmp": "open('/tmp/' + __import__('uuid').uuid4().hex, 'w')",
        }
        total = "def total(values):\n    {}\n    return values @ values"
        course.submit(
            **{
                student_id: GRADER_SIDE_ANSWERS | {"total": total.format(line)}
                for student_id, line in attempts.items()
            }
        )
        for path in (Path(home), *Path(home).rglob("*")):
            path.chmod(0o777)
        command = machine.wrap_command([SCRIPTS / "autograder", "grade", "hw"], Path(home))
        output = course.run_program(*command, env={"HOME": home}, exit_code=None).stdout
        assert f"Student code runs in a sandbox: {sandbox_name}." in output
        scores = {
            student_id: course.get_cell_scores()[student_id, "hw", "total-hidden"]
            for student_id in attempts
        }
    in_tmp = None if sandbox_name.startswith("Landlock") else 4  # needs review, and is never a zero
    assert scores == {"reads": 0, "spawns": 0, "works": 4, "tmp": in_tmp}


@pytest.mark.slow
def test_without_a_sandbox_only_unconfined_grading_and_authoring_run(grader_side_course):
    def run(*arguments, exit_code=0):
        return grader_side_course.run_program(
            *NO_SANDBOX_COMMAND_PREFIX, SCRIPTS / "autograder", *arguments, exit_code=exit_code
        )

    grader_side_course.submit(s1=GRADER_SIDE_ANSWERS)
    error_output = run("grade", "hw", exit_code=2).stderr
    assert all(
        f"With {sandbox_name}" in error_output
        for sandbox_name in ("namespaces", "Landlock", "another user")
    )
    assert "--unconfined" in error_output
    assert not (grader_side_course.root / "autograded").exists()
    assert "10 / 10" in run("grade", "hw", "--unconfined").stdout
    assert "Built hw" in run("build").stdout
    assert "verdicts on 1 seeds" in run("audit", "--seeds", 1, exit_code=None).stdout


def test_windows_gets_one_sentence(monkeypatch):
    runner = CliRunner()
    monkeypatch.setattr(sys, "platform", "win32")
    result = runner.invoke(main, ["demo"])
    assert (result.exit_code, result.output.count("\n")) == (2, 1)
    assert "WSL 2" in result.output


@pytest.mark.parametrize(
    ("cores", "gigabytes", "jobs"), [(None, None, 16), (2.5, None, 3), (8, 5, 2), (0.5, 0.7, 1)]
)
def test_the_default_number_of_jobs_respects_quotas(
    in_kernel_course, monkeypatch, cores, gigabytes, jobs
):
    budget = gigabytes and SimpleNamespace(available=int(gigabytes * 2**30))
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(16))
    monkeypatch.setattr(proclimits, "get_cpu_limit", lambda: cores)
    monkeypatch.setattr(proclimits, "get_memory_budget", lambda: budget)
    assert (
        executors.get_default_worker_count(
            build_kernel_settings(in_kernel_course.assignment.course)
        )
        == jobs
    )


@pytest.mark.slow
@pytest.mark.parametrize("include_children", [False, True], ids=["Ctrl+Z", "a closed lid"])
def test_time_that_the_grader_is_suspended_does_not_count(in_kernel_course, include_children):
    in_kernel_course.write_config("c.Execute.timeout = 2")
    slow_answer = (
        "import subprocess; subprocess.run(['sleep', '0.701'])\n" + IN_KERNEL_ANSWERS["double"]
    )
    in_kernel_course.submit(s1=IN_KERNEL_ANSWERS | {"double": slow_answer})
    run = start_grading(in_kernel_course)
    grader = psutil.Process(run.pid)

    def is_running_cell():
        with suppress(psutil.Error):
            return ["sleep", "0.701"] in [p.cmdline() for p in grader.children(recursive=True)]

    while not is_running_cell():
        assert run.poll() is None
        time.sleep(0.01)
    stopped = [grader, *(grader.children(recursive=True) if include_children else ())]
    for action, pause in ((psutil.Process.suspend, 4), (psutil.Process.resume, 0)):
        for process in stopped:
            with suppress(psutil.NoSuchProcess):
                action(process)
        time.sleep(pause)
    run.communicate()
    assert "out of time" not in (in_kernel_course.root / "autograded/s1/hw/hw.ipynb").read_text()
    assert in_kernel_course.get_cell_scores()["s1", "hw", "double-test"] == 2
