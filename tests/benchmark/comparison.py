"""Time `autograder grade` against unmodified nbgrader, and after each kind of change."""

import json
import re
import shutil

from tests.benchmark import classes
from tests.benchmark.timing import CPU_COUNT, print_figures, time_commands
from tests.courses import ROOT, SampleCourse

ENDLESS_LOOP_FRACTION = 0.02
#: The default cell timeout of both graders, and a shorter one for counting the cells that hang.
TIMEOUT_SECONDS, SHORT_TIMEOUT_SECONDS = 30, 4
#: nbgrader's measurements by assignment, which are reused for every class size.
_baseline_figures = {}


class NbgraderBaseline:
    """Unmodified nbgrader, on a copy of the course and its submissions."""

    def __init__(self, course):
        self.course = SampleCourse(
            course.root.with_name(course.root.name + "-nbgrader"), course.name
        )
        shutil.copytree(course.root, self.course.root)
        self.course.write_file("nbgrader_config.py", "c = get_config()")
        time_commands(self.course.root, f"nbgrader generate_assignment {course.name} --force")
        self.student_ids = set(course.assignment.course.list_students(course.name))
        self.startup_seconds = self._time_grading([])

    def measure_seconds_per_student(self, students):
        """Return the seconds to grade one of `students` with feedback, without the start-up."""
        return (self._time_grading(students) - self.startup_seconds) / len(students)

    def count_timeouts(self, looping_student, correct_student):
        """Count the cells that time out for `looping_student` but not for `correct_student`."""
        self._time_grading(
            [looping_student, correct_student], f"--force --Execute.timeout={SHORT_TIMEOUT_SECONDS}"
        )
        return len(
            self._find_interrupted_cells(looping_student)
            - self._find_interrupted_cells(correct_student)
        )

    def _find_interrupted_cells(self, student):
        [path] = (self.course.root / "autograded" / student).rglob("*.ipynb")
        return {
            index
            for index, cell in enumerate(json.loads(path.read_bytes())["cells"])
            for output in cell.get("outputs", ())
            if output.get("ename") in ("CellTimeoutError", "KeyboardInterrupt")
        }

    def report_score_differences(self, course, students):
        """Print each cell where the kit scores lower, or differs for a correct student."""
        scores = course.get_cell_scores()
        for key, baseline_score in self.course.get_cell_scores().items():
            if scores[key] != baseline_score and (
                key[0] in students or (scores[key] or 0) < (baseline_score or 0)
            ):
                print(f"The scores differ at {key}: kit {scores[key]}, nbgrader {baseline_score}.")

    def _time_grading(self, students, setting=""):
        others = ",".join(sorted(self.student_ids - set(students)))
        options = f"{self.course.name} {setting} --CourseDirectory.student_id_exclude='{others}'"
        steps = [f"nbgrader {step} {options}" for step in ("autograde", "generate_feedback")]
        return time_commands(
            self.course.root, " && ".join(steps) if students else "; ".join([*steps, "true"])
        )


def compare_realistic_class(case):
    directory, name, count, peers = case
    course, students = classes.create_course(directory, name), classes.make_student_ids(count)
    correct_students, looping_students = classes.submit_realistic_answers(
        course, students, max(1, round(ENDLESS_LOOP_FRACTION * count))
    )
    baseline = NbgraderBaseline(course) if peers and name not in _baseline_figures else None
    kit_seconds = time_commands(course.root, f"autograder grade {name}")
    print_figures(f"real {name} x{count}", kit=kit_seconds)
    if baseline:
        terminating_students = [student for student in students if student not in looping_students]
        seconds_per_student = baseline.measure_seconds_per_student(terminating_students[:peers])
        baseline.report_score_differences(course, correct_students)
        timeout_count = baseline.count_timeouts(looping_students[0], correct_students[0])
        _baseline_figures[name] = baseline.startup_seconds, seconds_per_student, timeout_count
        print_figures(
            f"nbgrader {name}",
            start_up=baseline.startup_seconds,
            each=seconds_per_student,
            limits_for_a_loop=timeout_count,
        )
    if peers:
        startup_seconds, seconds_per_student, timeout_count = _baseline_figures[name]
        baseline_seconds = (
            startup_seconds
            + seconds_per_student * count
            + timeout_count * TIMEOUT_SECONDS * len(looping_students)
        )
        print_figures(
            f"real {name} x{count}", nbgrader=baseline_seconds, ratio=baseline_seconds / kit_seconds
        )


def compare_correct_class(case):
    directory, name, count, peers = case
    course, students = classes.create_course(directory, name), classes.make_student_ids(count)
    classes.submit_correct_answers(course, students)
    baseline = NbgraderBaseline(course) if peers else None
    kit_seconds = time_commands(course.root, f"autograder grade {course.name}")
    bound_seconds = time_commands(
        course.root,
        f"PYTHONPATH={ROOT} python -m tests.benchmark.lower_bound {course.name} {CPU_COUNT}",
    )
    print_figures(
        f"right {name} x{count}",
        kit=kit_seconds,
        lower_bound=bound_seconds,
        kit_over_lower_bound=kit_seconds / bound_seconds,
    )
    if baseline:
        baseline_seconds = baseline.startup_seconds + count * baseline.measure_seconds_per_student(
            students[:peers]
        )
        print_figures(
            f"right {name} x{count}",
            nbgrader=baseline_seconds,
            ratio=baseline_seconds / kit_seconds,
        )
        baseline.report_score_differences(course, students)


def time_endless_loop(case):
    name = case.assignment
    course = classes.create_course(case.directory, name)
    classes.submit_realistic_answers(course, classes.make_student_ids(1), loop_count=1)
    print_figures(
        f"one endless loop, {name}", seconds=time_commands(course.root, f"autograder grade {name}")
    )


def time_regrades(case):
    """A real class with no endless loop, graded again after each kind of change."""
    directory, name, count, _ = case
    course = classes.create_course(directory, name)
    classes.submit_realistic_answers(course, classes.make_student_ids(count), loop_count=0)
    source = f"source/{name}/{name}.ipynb"
    hints = next(
        (course.root / "solutions/reference").glob(
            f"{_find_reference_name(course, source)}/mistakes.py"
        )
    )

    def time_after_edit(path=None, pattern="", new=""):
        if path:
            text, match_count = re.subn(pattern, new, (course.root / path).read_text(), count=1)
            assert match_count, pattern
            course.write_file(path, text)
        return time_commands(course.root, f"autograder grade {name}")

    first = time_after_edit()
    figures = {
        "nothing": time_after_edit(),
        "prose": time_after_edit(source, r" the ", " the very "),
        "hint": time_after_edit(hints, r'(@mistake\(\s*\w+,\s*")', r"\1Look: "),
        "check": time_after_edit(source, r"against=", "weight=2, against="),
        "points": time_after_edit(source, r'"points": ([1-9])', r'"points": 1\1'),
    }
    print_figures(f"changes, {name} x{count}", first=first, **figures)


def _find_reference_name(course, source):
    return re.search(r'reference\(\\"(\w+)', (course.root / source).read_text())[1]


def time_build(case):
    course = classes.create_course(case.directory, case.assignment)
    first_seconds, repeat_seconds = (
        time_commands(course.root, "autograder build") for _ in range(2)
    )
    print_figures("build", whole=first_seconds, again=repeat_seconds)
