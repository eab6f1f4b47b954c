"""The wheel, used from outside the checkout, and `init`."""

import ast
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from autograder.model.worked_answers import list_worked_answers
from tests.courses import IN_KERNEL_CELLS, ROOT, SampleCourse

pytestmark = pytest.mark.slow

#: Modules that only an extra, or a course that chooses to use them, needs.
OPTIONAL_MODULES = {"distributed", "pandas", "sympy"}


def copy_bytecode(source_directory, target_directory):
    """Spare the new environment from compiling its libraries again, which takes half a minute.

    Python ignores a copy unless its source file has the same size and modification time.
    """
    for cache in source_directory.rglob("__pycache__"):
        relative_path = cache.relative_to(source_directory)
        if (
            "tests" not in relative_path.parts
            and (target_directory / relative_path).parent.exists()
        ):
            shutil.copytree(cache, target_directory / relative_path, dirs_exist_ok=True)


@pytest.fixture(scope="module")
def installed_wheel(tmp_path_factory):
    """A new venv with only the wheel and its dependencies: the wheel, program and site-packages."""
    directory = tmp_path_factory.mktemp("install")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", directory],
        cwd=ROOT,
        check=True,
    )
    [wheel] = directory.glob("*.whl")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", directory / "venv"], check=True)
    install = [
        sys.executable,
        "-m",
        "uv",
        "pip",
        "install",
        "--python",
        directory / "venv/bin/python",
    ]
    options = ["--quiet", "--constraint", ROOT / "constraints.txt"]
    subprocess.run([*install, *options, wheel], check=True)
    [packages] = directory.glob("venv/lib/*/site-packages")
    copy_bytecode(Path(sysconfig.get_path("purelib")), packages)
    return wheel, directory / "venv/bin/autograder", packages


def test_wheel_contains_course_and_no_private_files(installed_wheel):
    names = zipfile.ZipFile(installed_wheel[0]).namelist()
    assert "autograder/_course/source/ps1-distances/ps1-distances.ipynb" in names
    assert not [
        name for name in names if "seed" in name or "gradebook.db" in name or "__pycache__" in name
    ]


def test_every_import_resolves(installed_wheel):
    script = (
        "import autograder, importlib, pkgutil\n"
        "for info in pkgutil.walk_packages(autograder.__path__, 'autograder.'):\n"
        "    if not info.name.endswith(('__main__', '.cluster', '.dask_worker')):\n"
        "        module = importlib.import_module(info.name)\n"
        "        for name in list(vars(module)):\n"
        "            if name not in ('cluster', 'sympy'):  # optional dependencies\n"
        "                getattr(module, name)  # resolves a lazy import"
    )
    subprocess.run([installed_wheel[1].with_name("python"), "-I", "-c", script], check=True)


def test_imports_inside_functions_resolve(installed_wheel):
    """These do not run when their module is imported, so the test above cannot see them."""
    _, program, site_packages = installed_wheel
    names = {
        (alias.name if isinstance(node, ast.Import) else node.module).partition(".")[0]
        for path in (site_packages / "autograder").rglob("*.py")
        if {"_course", "scripts"}.isdisjoint(path.parts)  # these run in other environments
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Import) or (isinstance(node, ast.ImportFrom) and not node.level)
        for alias in node.names
    }
    script = (
        "import importlib.util, sys\n"
        "print(*(name for name in sys.argv[1:] if not importlib.util.find_spec(name)))"
    )
    command = [program.with_name("python"), "-I", "-c", script, *names]
    missing_names = set(subprocess.check_output(command, text=True).split())
    assert missing_names <= OPTIONAL_MODULES


def test_jupyter_enables_the_desk_with_the_documented_command(installed_wheel, tmp_path):
    jupyter = installed_wheel[1].with_name("jupyter")
    environment = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}
    script = (
        "from jupyter_server.serverapp import ServerApp\n"
        "server = ServerApp()\n"
        "server.find_server_extensions()\n"
        "print(sorted(name for name, is_enabled in server.jpserver_extensions.items()"
        " if is_enabled and name.startswith('autograder')))"
    )

    def list_enabled_extensions():
        command = [jupyter.with_name("python"), "-I", "-c", script]
        return subprocess.check_output(command, env=environment, text=True).strip()

    assert list_enabled_extensions() == "['autograder.integrations.nbgrader.validator']"
    enable = [jupyter, "server", "extension", "enable", "autograder.desk"]
    subprocess.run(enable, env=environment, check=True)
    assert (
        list_enabled_extensions()
        == "['autograder.desk', 'autograder.integrations.nbgrader.validator']"
    )


def test_course_from_wheel_builds_grades_and_hides_bundled_solutions(installed_wheel, tmp_path):
    _, program, packages = installed_wheel
    course = SampleCourse(tmp_path / "my course", "ps1-distances")
    course.run_program(program, "init", course.root, cwd=tmp_path)
    with (course.root / "nbgrader_config.py").open("a") as config:
        config.write("c.Autograder.variant_seed = 1\n")  # in place of the random one
    course.run_program(program, "build", course.name)
    secret_directories = [
        str(packages / "autograder/_course" / name) for name in ("source", "solutions")
    ]
    listing = f"import os; print('FOUND', sum(map(os.listdir, {secret_directories}), []))"
    assignment = course.assignment
    course.submit(
        s1=list_worked_answers(assignment.source_notebooks[0], assignment.variants, "s1"),
        s2={"squared_distances": listing},
    )
    course.run_program(program, "grade", course.name)
    assert (
        "FOUND []" in (course.root / "autograded/s2/ps1-distances/ps1-distances.ipynb").read_text()
    )
    assert float(course.export_grades()["s1"]["auto_score"]) >= 75

    subprocess.run(["git", "init", "-q"], cwd=course.root, check=True)
    git_status = subprocess.check_output(
        ["git", "status", "--porcelain"], cwd=course.root, text=True
    )
    assert {line[3:] for line in git_status.splitlines()} == {
        ".gitignore",
        "nbgrader_config.py",
        "release/",
        "solutions/",
        "source/",
    }


def test_init_in_existing_course_overwrites_nothing_and_prints_config_lines(tmp_path):
    course = SampleCourse.create(tmp_path, IN_KERNEL_CELLS)
    config = course.write_file(
        "nbgrader_config.py", "c.CourseDirectory.submitted_directory = 'inbox'"
    )
    existing_notebook = course.write_file("source/ps1-distances/ps1-distances.ipynb", "mine")
    gitignore = course.write_file(".gitignore", "*.log")
    assert "plug_in(c)" in course.run_cli("init", ".").stdout
    assert (config.read_text().count("\n"), existing_notebook.read_text()) == (0, "mine")
    assert (tmp_path / "source/ps4-regularisation/ps4-regularisation.ipynb").exists()
    first_contents = gitignore.read_text()
    assert {"*.log", "/inbox/", "/.autograder/", "/*.csv", "/*.zip"} <= set(
        first_contents.splitlines()
    )
    course.run_cli("init", ".")
    assert gitignore.read_text() == first_contents
