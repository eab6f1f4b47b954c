"""The digests of kernels, libraries and the kit depend on contents, and never on locations."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from autograder.cache import environment, file_digests
from autograder.cache.environment import LibrarySnapshot
from autograder.cache.file_digests import digest_kit
from autograder.cache.inputs import CurrentInputs
from tests.cache.distributions import install_distribution
from tests.courses import IN_KERNEL_CELLS, ROOT, SampleCourse


def digest_environment(course):
    assignment = course.assignment
    return environment.digest_environment(assignment, CurrentInputs(assignment))


def copy_kit(destination):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(ROOT / "autograder", destination, ignore=ignore)


def test_a_kernel_in_another_environment_counts_with_its_libraries(
    in_kernel_course, tmp_path, monkeypatch
):
    prefix = tmp_path / "environment"
    kernelspec = {"argv": [str(prefix / "bin/python"), "-f", "{connection_file}"]}
    in_kernel_course.write_file(prefix / "bin/python", "")
    (prefix / "lib").mkdir()
    in_kernel_course.write_file(tmp_path / "jupyter/kernels/cache-test/kernel.json", kernelspec)
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    in_kernel_course.write_source(IN_KERNEL_CELLS, kernel="cache-test")
    before = digest_environment(in_kernel_course)
    in_kernel_course.write_file(prefix / "lib/python3.12/site-packages/__pycache__/module.pyc", "")
    assert digest_environment(in_kernel_course) == before
    install_distribution(prefix / "lib/python3.12/site-packages", "numpy", "1")
    assert digest_environment(in_kernel_course) != before


def test_a_library_on_the_kernels_import_path_counts(in_kernel_course, tmp_path, monkeypatch):
    in_kernel_course.write_file(tmp_path / "lib/course_tools.py", "")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "lib"))
    before = digest_environment(in_kernel_course)
    in_kernel_course.write_file(tmp_path / "lib/course_tools.py", "VALUE = 1")
    assert digest_environment(in_kernel_course) != before


def test_a_rebuilt_distribution_changes_the_libraries_digest(tmp_path, monkeypatch):
    install_distribution(tmp_path, "course_tools", "1")
    monkeypatch.syspath_prepend(tmp_path)
    digests = set()
    for line in ("course_tools.py,sha256=a,1", "course_tools.py,sha256=b,1"):
        (tmp_path / "course_tools-1.dist-info/RECORD").write_text(line)
        digests.add(LibrarySnapshot(tmp_path).compute_digest(frozenset()))
    assert len(digests) == 2


def test_source_modules_count_with_all_that_they_import(in_kernel_course, monkeypatch):
    in_kernel_course.write_file("lib/course_tools/__init__.py", "import course_data")
    in_kernel_course.write_file("lib/course_data/table.csv", "1")
    in_kernel_course.write_file("submitted/s1/hw/notes.txt", "")
    monkeypatch.syspath_prepend(in_kernel_course.root / "lib")
    monkeypatch.syspath_prepend(in_kernel_course.root)
    imports = frozenset({"course_tools", "submitted"})
    before = LibrarySnapshot(in_kernel_course.root).compute_digest(imports)
    in_kernel_course.write_file("submitted/s2/hw/notes.txt", "")
    assert LibrarySnapshot(in_kernel_course.root).compute_digest(imports) == before
    in_kernel_course.write_file("lib/course_data/table.csv", "2")
    assert LibrarySnapshot(in_kernel_course.root).compute_digest(imports) != before


@pytest.mark.slow
def test_the_kits_fingerprint_follows_its_contents_and_not_its_layout(tmp_path):
    def make_copy(name):
        return copy_kit(tmp_path / name)

    moved, changed, restyled = make_copy("moved"), make_copy("changed"), make_copy("restyled")
    (moved / "grading").rename(moved / "elsewhere")
    shutil.copytree(ROOT / "solutions", moved / "_course")  # as in a wheel
    (changed / "grading/scoring.py").write_text("")
    next(restyled.glob("reporting/feedback/*.css")).write_text("")
    assert digest_kit(moved) == digest_kit()
    assert len({digest_kit(), digest_kit(changed), digest_kit(restyled)}) == 3


def test_a_course_can_be_moved(in_kernel_course, tmp_path):
    in_kernel_course.write_config('c.Autograder.readable = ["data"]')
    in_kernel_course.write_file("data/table.csv", "1,2")
    before = digest_environment(in_kernel_course)
    moved = SampleCourse(in_kernel_course.root.rename(tmp_path / "renamed"))
    assert digest_environment(moved) == before


@pytest.fixture
def grading_code_paths(monkeypatch):
    """The files that `digest_grading_code` covers, relative to the package."""
    monkeypatch.setattr(file_digests, "_digest_contents", set)
    return {
        str(path.relative_to(ROOT / "autograder")) for path in environment.digest_grading_code()
    }


def test_grading_digest_leaves_out_code_that_only_presents_results(grading_code_paths):
    assert {"batch/jobs.py", "reporting/sanitize.py"} <= grading_code_paths
    excluded = ("cli/", "desk/", "integrations/", "grades/", "reporting/messages/", "tables.py")
    assert not [path for path in grading_code_paths if path.startswith(excluded)]


@pytest.mark.slow
def test_grading_digest_covers_every_module_that_grading_imports(grading_code_paths):
    script = """
import sys
def should_stay_lazy(importer, name, _):
    return importer == "autograder" or not name.startswith("autograder")
sys.set_lazy_imports_filter(should_stay_lazy)
import autograder.grading.pipeline, autograder.grading.solution_validation
for name, module in list(sys.modules.items()):
    if name.startswith("autograder.") and not name.startswith("autograder.reporting"):
        print(module.__file__)
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    imported = {str(Path(line).relative_to(ROOT / "autograder")) for line in output.splitlines()}
    assert "checks/errors.py" in imported
    assert imported <= grading_code_paths
    assert {"checks/keys.py", "execution/agent/codec.py"} <= grading_code_paths
