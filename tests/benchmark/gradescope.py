"""Measure each assignment's peak memory, time and scores in Gradescope's layout.

Run `python -m tests.benchmark.gradescope [ASSIGNMENT...]` as root. Each assignment has a
correct and a faulty submission, whose scores are compared with those of `autograder grade`. Shared
memory is counted proportionally, so let nothing else use this Python meanwhile.
"""

import contextlib
import random
import sys
import time

import psutil

from autograder.authoring.demo import SubmissionSampler
from autograder.course.template import TEMPLATE_DIRECTORY, copy_template_course
from tests.courses import SampleCourse
from tests.integrations.gradescope.simulator import create_simulator

ERROR_RATES = {"correct": 0, "faulty": 0.6}


def measure_peak_memory(simulator):
    """Run the autograder, and return the peak in MB of its processes' proportional set sizes."""
    peak = 0
    with simulator.start_script([simulator.root / "run_autograder"]) as process:
        top = psutil.Process(process.pid)
        while process.poll() is None:
            total = 0
            for item in (top, *top.children(recursive=True)):
                with contextlib.suppress(psutil.Error):
                    total += item.memory_full_info().pss
            peak = max(peak, total)
            time.sleep(0.05)
    return peak // 2**20


def measure_assignment(simulator, name):
    course = SampleCourse(simulator.directory / "course", name)
    course.run_cli("gradescope", name, "--output", simulator.directory / "bundle.zip")
    simulator.unpack_bundle(simulator.directory / "bundle.zip")
    exit_code, output = simulator.run_setup()
    assert exit_code == 0, output
    sampler = SubmissionSampler(course.assignment)
    [notebook] = sampler.spec.source_notebooks
    notebooks = {
        student_id: notebook.fill_answers(
            sampler.sample_answers(notebook, student_id, random.Random(0), error_rate)
        )
        for student_id, error_rate in ERROR_RATES.items()
    }
    course.submit(**notebooks)
    course.grade(exit_code=None)
    rows = course.export_grades()
    for student_id, contents in notebooks.items():
        simulator.submit({notebook.file_name: contents})
        start = time.monotonic()
        peak = measure_peak_memory(simulator)
        print(
            f"{name}, {student_id}: {peak} MB, {time.monotonic() - start:.0f} s; "
            f"scored {simulator.results['score']:g}, "
            f"and {rows[student_id]['auto_score']} under `grade`",
            flush=True,
        )


if __name__ == "__main__":
    with create_simulator() as simulator:
        simulator.link_python()
        copy_template_course(simulator.directory / "course", {})
        for name in sys.argv[1:] or sorted(
            path.name for path in (TEMPLATE_DIRECTORY / "source").iterdir()
        ):
            measure_assignment(simulator, name)
