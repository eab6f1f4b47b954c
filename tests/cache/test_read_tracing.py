"""Which reads of the reference become dependencies of a result. No kernel is started."""

import os
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

from autograder.cache import file_digests, read_tracing
from autograder.cache.inputs import CurrentInputs
from autograder.cache.read_tracing import MAX_FILES_PER_DIRECTORY, DependencyConverter
from autograder.checks import references
from autograder.checks.context import CheckContext
from autograder.checks.references import iter_package_modules
from tests.courses import SampleCourse

HEADER = """
import os, sqlite3, subprocess, sys, tempfile
from pathlib import Path
ROOT = Path(__file__).parents[2]
DATA = f"{os.path.dirname(__file__)}/../../data"
"""


@pytest.fixture
def course(grader_side_course, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    grader_side_course.write_file("data/value.txt", "1")
    yield grader_side_course
    read_tracing.discard_tracer(grader_side_course.root / "solutions/reference")


def trace_reference(course, source=None):
    """Import `source` as the reference in a new batch, and return the stored dependencies."""
    if source is not None:
        course.write_file("solutions/reference/sums.py", HEADER + source)
    directory = course.root / "solutions/reference"
    references.clear_package_cache()
    read_tracing.discard_tracer(directory)
    tracer = read_tracing.get_tracer(directory)
    with tracer.trace(), CheckContext(0, directory, {}):
        list(iter_package_modules(references.reference("sums")))
    return DependencyConverter(course.assignment).convert(tracer.get_dependencies())


def find_changed(course, dependencies):
    return CurrentInputs(course.assignment, include_variables=True).find_changed(dependencies)


@pytest.mark.parametrize(
    ("source", "changed_path"),
    [
        ("open(DATA + '/value.txt').close()", "data/value.txt"),
        ("(ROOT / 'data/value.txt').resolve().read_text()", "data/value.txt"),
        ("import numpy; numpy.loadtxt(DATA + '/value.txt')", "data/value.txt"),
        ("os.close(os.open(DATA + '/value.txt', os.O_RDWR))", "data/value.txt"),
        ("subprocess.check_output(['cat', DATA + '/value.txt'])", "data/value.txt"),
        # A native library opens a file with no audit event.
        ("os.fspath(ROOT / 'data/value.txt')", "data/value.txt"),
        ("os.path.join(DATA, 'value.txt')", "data/value.txt"),
        ("os.path.exists(DATA + '/new.txt')", "data/new.txt"),
        ("(ROOT / 'overrides').is_dir()", "overrides/new.txt"),
        ("try: open(DATA + '/new.txt')\nexcept OSError: pass", "data/new.txt"),
        ("os.listdir(DATA)", "data/new.txt"),
        ("list((ROOT / 'data').glob('*.txt'))", "data/new.txt"),
        (
            "import threading\nthread = threading.Thread(target=lambda: os.listdir(DATA))\n"
            "thread.start(); thread.join()",
            "data/new.txt",
        ),
    ],
)
def test_a_change_to_what_the_reference_read_is_detected(course, source, changed_path):
    dependencies = trace_reference(course, source)
    course.write_file("unrelated.txt", "2")
    assert not find_changed(course, dependencies)
    course.write_file(changed_path, "2")
    assert find_changed(course, dependencies)


def test_a_database_is_a_dependency(course):
    dependencies = trace_reference(course, "sqlite3.connect(DATA + '/cases.db').close()")
    with closing(sqlite3.connect(course.root / "data/cases.db")) as database:
        database.execute("create table cases (x)")
    assert [name for _, name, _ in find_changed(course, dependencies)] == [
        "solutions/reference/../../data/cases.db"
    ]


def test_an_environment_variable_is_a_dependency(course, monkeypatch):
    dependencies = trace_reference(course, "os.getenv('COURSE_DATA'); tempfile.gettempdir()")
    assert [name for kind, name, _ in dependencies if kind == "variable"] == ["COURSE_DATA"]
    monkeypatch.setenv("COURSE_DATA", "elsewhere")
    assert find_changed(course, dependencies)
    assert not CurrentInputs(course.assignment).find_changed(dependencies)  # as in `export`


def test_a_retargeted_symlink_is_detected(course):
    course.write_file("data/other.txt", "2")
    link = course.root / "data/current.txt"
    link.symlink_to("value.txt")
    dependencies = trace_reference(course, "(ROOT / 'data/current.txt').resolve().read_text()")
    link.unlink()
    link.symlink_to("other.txt")
    assert find_changed(course, dependencies)


@pytest.mark.parametrize("changed_name", ["__init__.py", "new_mistakes.py"])
def test_a_package_behind_a_symlink_is_a_dependency(course, changed_name):
    (course.root / "solutions/reference/sums.py").unlink()
    course.write_file("shared/sums/__init__.py", "VALUE = 1")
    (course.root / "solutions/reference/sums").symlink_to(course.root / "shared/sums")
    dependencies = trace_reference(course)
    assert not find_changed(course, dependencies)
    course.write_file(f"shared/sums/{changed_name}", "VALUE = 22")
    assert find_changed(course, dependencies)


def test_a_module_outside_the_reference_is_imported_again_in_each_batch(course, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    course.write_file("lib/course_helpers.py", "def load(path): return open(path).close()")
    source = "sys.path.append(str(ROOT / 'lib'))\nimport course_helpers"
    first, from_bytecode = trace_reference(course, source), trace_reference(course)
    assert first == from_bytecode
    course.write_file("lib/course_helpers.py", "")
    assert [name for _, name, _ in find_changed(course, first)] == ["lib/course_helpers.py"]


def test_outputs_libraries_and_parsed_modules_are_not_dependencies(course):
    source = """
import warnings, threadpoolctl, numpy, wave
threadpoolctl.threadpool_info()
warnings.formatwarning("text", UserWarning, __file__, 1)
with open(ROOT / "log.txt", "a") as log:
    log.write("called")
with tempfile.TemporaryDirectory() as directory:
    Path(directory, "model").write_text("weights")
    Path(directory, "model").read_text()
with tempfile.NamedTemporaryFile() as file:
    open(file.name).close()
(ROOT / "data/value.txt").resolve().read_text()
"""
    dependencies = trace_reference(course, source)
    assert not find_changed(course, dependencies)
    existing = {name for _, name, digest in dependencies if digest != file_digests.MISSING}
    assert existing - {"data", "."} == {"data/value.txt"}


def test_a_copied_course_compares_its_own_files(course, tmp_path):
    dependencies = trace_reference(course, "(ROOT / 'data/value.txt').resolve().read_text()")
    copy = SampleCourse(shutil.copytree(course.root, tmp_path / "copy", copy_function=shutil.copy))
    course.write_file("data/value.txt", "2")
    assert not find_changed(copy, dependencies)
    copy.write_file("data/value.txt", "2")
    assert find_changed(copy, dependencies)


def test_a_data_set_of_many_files_is_stored_as_one_tree(course):
    for index in range(2 * MAX_FILES_PER_DIRECTORY):
        course.write_file(f"data/class{index % 10}/{index}.txt", "1")
    source = "for path in (ROOT / 'data').rglob('*.txt'): path.read_text()"
    dependencies = trace_reference(course, source)
    assert len(dependencies) < 5
    assert not find_changed(course, dependencies)
    course.write_file("data/class3/13.txt", "2")
    assert find_changed(course, dependencies)


@pytest.mark.parametrize("size", [1, file_digests.MAX_HASHED_BYTES + 1])
def test_a_rewrite_that_keeps_the_size_and_the_mtime_is_detected(tmp_path, size):
    path = tmp_path / "data.bin"
    path.touch()
    os.truncate(path, size)
    status, before = path.stat(), file_digests.digest_tree(tmp_path)
    while path.stat().st_ctime_ns == status.st_ctime_ns:
        with path.open("r+b") as file:
            file.write(b"x")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert file_digests.digest_tree(tmp_path) != before


def test_a_pipe_and_a_symlink_loop_do_not_block_a_digest(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to(tmp_path)
    before = file_digests.digest_tree(tmp_path)
    (tmp_path / "new").touch()
    assert file_digests.digest_tree(tmp_path) != before


def test_search_for_installed_distributions_does_not_depend_on_the_course_listing(course):
    sys.path.insert(0, str(course.root))
    source = "import importlib.metadata\nimportlib.metadata.entry_points(group='plugins')"
    dependencies = trace_reference(course, source)
    course.write_file("feedback/s1/hw/hw.html", "written by grading")
    assert find_changed(course, dependencies) == []
