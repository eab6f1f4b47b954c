"""Time the commands in each sandbox, on a cluster, and on large classes."""

import os
import shutil
import subprocess
import time
import zipfile
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import cycle

import psutil

from autograder.batch import executors
from autograder.batch.jobs import run_grading_job
from autograder.batch.result_cache import ResultCache
from autograder.course.spec import build_grading_spec
from autograder.model.cache_key import StoredValidation
from autograder.model.spec import SolutionValidation
from autograder.storage.database import Gradebook
from autograder.submission import loading
from tests.benchmark import classes
from tests.benchmark.timing import CPU_COUNT, print_figures, start_command, time_commands
from tests.courses import SCRIPTS
from tests.execution import machines

SAMPLE_COUNT = 30


def measure_scaling(case):
    """The time and the peak memory of `grade`. Memory is sampled each second."""
    course, count = classes.create_course(case.directory, case.assignment), case.students
    classes.submit_correct_answers(course, classes.make_student_ids(count))
    start, run = time.perf_counter(), start_command(course.root, "exec autograder grade --jobs 2")
    process, coordinator_bytes, total_bytes = psutil.Process(run.pid), 0, 0
    while run.poll() is None:
        with suppress(psutil.Error):
            coordinator_bytes = max(coordinator_bytes, process.memory_info().rss)
            processes = process, *process.children(recursive=True)
            total_bytes = max(total_bytes, sum(item.memory_full_info().pss for item in processes))
        with suppress(subprocess.TimeoutExpired):
            run.wait(1)
    seconds = time.perf_counter() - start
    print_figures(
        f"scale x{count}",
        seconds=seconds,
        coordinator_MB=coordinator_bytes / 1e6,
        all_MB=total_bytes / 1e6,
    )


def time_sandboxes(case):
    """The same class where namespaces are allowed, and where they are refused. Best of two each."""
    landlock_prefix = f"python {machines.__file__} {','.join(machines.NAMESPACES)} "
    course = classes.create_course(case.directory, case.assignment)
    classes.submit_correct_answers(course, classes.make_student_ids(case.students))
    grade = f"{SCRIPTS}/autograder grade {course.name} --force"
    runs = [
        [time_commands(course.root, prefix + grade) for prefix in ("", landlock_prefix)]
        for _ in range(2)
    ]
    namespaces, landlock = map(min, zip(*runs, strict=True))
    print_figures(f"sandboxes, {case.assignment}", namespaces=namespaces, landlock=landlock)


def time_cluster(case):
    """The coordinator's processor time for each further submission, with workers on loopback."""
    from distributed import LocalCluster

    count, durations = case.students, []
    with LocalCluster(
        n_workers=CPU_COUNT, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as dask:
        for size in (count, 3 * count):
            course = classes.create_course(case.directory / str(size), case.assignment)
            classes.submit_realistic_answers(course, classes.make_student_ids(size), loop_count=0)
            start = time.perf_counter()
            run = start_command(
                course.root,
                f"exec autograder grade {course.name} --scheduler {dask.scheduler_address}",
            )
            _, status, usage = os.wait4(run.pid, 0)
            assert os.waitstatus_to_exitcode(status) == 0
            durations.append((time.perf_counter() - start, usage.ru_utime + usage.ru_stime))
    wall, cpu = ((more - less) / (2 * count) for less, more in zip(*durations, strict=True))
    on_cluster = course.get_cell_scores()
    time_commands(course.root, f"autograder grade {course.name} --force")
    print_figures(
        f"cluster, {course.name}",
        coordinator_CPU_ms=1000 * cpu,
        worker_ms=1000 * wall * CPU_COUNT,
        cells=len(on_cluster),
        cells_that_differ_from_local=len(on_cluster.items() - course.get_cell_scores().items()),
    )


def time_graded_class_commands(case):
    """Every command on a class that is graded. It is copies of some submissions of a real class."""
    course, count = classes.create_course(case.directory, case.assignment), case.students
    name, samples = course.name, _grade_samples(course)
    with zipfile.ZipFile(course.root / "download.zip", "w", zipfile.ZIP_DEFLATED) as download:
        for number, (submission, _) in zip(range(count), cycle(samples)):
            for file, data in submission.files.items():
                download.writestr(f"student{number}_{number + 1}_{number + 7}_{file}", data)
    rows = "".join(f'"Student, {n}",{n + 1},,s{n},A,\n' for n in range(count))
    course.write_file(
        "roster.csv", f"Student,ID,SIS User ID,SIS Login ID,Section,{name} (1)\n{rows}"
    )

    def time_cli(command):
        return time_commands(course.root, f"autograder {command}")

    figures = {"import": time_cli(f"import {name} download.zip --roster roster.csv")}
    _save_copies(course.assignment, samples)
    sheet = "--roster roster.csv --auto-only --output upload.csv"
    figures |= {
        "grade, writing only feedback": time_cli(f"grade {name}"),
        "grade, nothing changed": time_cli(f"grade {name}"),
        "grade one": time_cli(f"grade {name} --student s1 --force"),
        "export CSV": time_cli(f"export {name}"),
        "export Canvas": time_cli(f"export {name} {sheet}"),
        "export with feedback": time_cli(f"export {name} {sheet} --feedback feedback.zip"),
        "export term": time_cli("export"),
        "report": time_cli(f"report {name}"),
    }
    print_figures(f"commands x{count}", **figures)
    shutil.rmtree(course.root)


def _grade_samples(course):
    """Grade a small realistic class, and return each submission with its job result."""
    students = classes.make_student_ids(SAMPLE_COUNT)
    classes.submit_realistic_answers(course, students, loop_count=0)
    submissions = {
        item: loading.load_submission(course.assignment.course, course.name, item)
        for item in students
    }
    shutil.rmtree(course.root / "submitted")
    with executors.create_local_executor()(
        build_grading_spec(course.assignment), SAMPLE_COUNT
    ) as run:
        jobs = run(partial(run_grading_job, validation=SolutionValidation()), submissions.values())
        return [(submissions[job_result.result.student_id], job_result) for job_result in jobs]


def _save_copies(assignment, samples):
    with Gradebook(assignment.course) as gradebook:
        cache = ResultCache(assignment, gradebook)
        validation = StoredValidation(SolutionValidation(), cache.fingerprint.solution, "")
        for student in assignment.course.list_students(assignment.name):
            _, job_result = samples[int(student.removeprefix("s")) % SAMPLE_COUNT]
            digest = cache.load_submission(student).digest
            result = replace(job_result.result, student_id=student)
            cache.save_result(
                replace(job_result, result=result, submission_digest=digest), validation
            )
