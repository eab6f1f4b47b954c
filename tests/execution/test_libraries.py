"""Libraries outside the Python installation are importable, and nothing beside them is exposed.

test_each_sandbox.py runs these tests in each sandbox.
"""

import json
import site
import venv
from contextlib import closing
from dataclasses import replace

import pytest

from autograder.execution.launcher import Launcher
from tests.execution.conftest import COURSE_FILES
from tests.execution.test_sandbox import ANOTHER_USER, get_stdout

pytestmark = pytest.mark.slow

#: An import hook, as build backends write for an editable install.
EDITABLE_HOOK = """
import importlib.util, sys

class Finder:
    def find_spec(self, name, path, target=None):
        if name == "hooked":
            return importlib.util.spec_from_file_location(name, {origin!r})

sys.meta_path.append(Finder())
"""
LIBRARY_FILES = {
    "shared/by_path.py": "NAME = open(__file__.replace('.py', '.txt')).read()",
    "shared/by_path.txt": "by_path",
    "repository/by_repository/__init__.py": "NAME = __name__",
    "beside_course.py": "NAME = __name__",
    "by_namespace/inner.py": "NAME = __name__",
    "course/course_tools/__init__.py": "NAME = __name__",
    "project/src/hooked/__init__.py": "from hooked.part import NAME",
    "project/src/hooked/part.py": "NAME = 'hooked'",
    "checkout/by_symlink/__init__.py": "NAME = __name__",
}
PRIVATE_FILES = (
    "repository/.env",
    "repository/marks.csv",
    "downloads/s3/answer.py",
    "project/notes.txt",
    "last_term/nbgrader_config.py",
    "last_term/__init__.py",
)
IMPORT_PATH_ENTRIES = (
    "shared",
    "repository",
    ".",
    "course",
    "course/solutions/reference",
    "last_term",
)
PATH_MODULES = ("by_path", "by_repository", "beside_course", "by_namespace.inner")


@pytest.fixture(scope="module")
def root(host):
    for name, source in (LIBRARY_FILES | dict.fromkeys(PRIVATE_FILES, "")).items():
        (host.root / name).parent.mkdir(parents=True, exist_ok=True)
        (host.root / name).write_text(source)
    return host.root


def create_environment(root):
    """Create a kernel whose every library, ipykernel included, comes through a `.pth` file."""
    venv.create(root / "venv", symlinks=True)
    [packages] = (root / "venv").glob("lib/*/site-packages")
    entries = [*site.getsitepackages(), *(root / name for name in IMPORT_PATH_ENTRIES)]
    (packages / "paths.pth").write_text("\n".join(map(str, [*entries, "import hook"])))
    origin = str(root / "project/src/hooked/__init__.py")
    (packages / "hook.py").write_text(EDITABLE_HOOK.format(origin=origin))
    (packages / "project-1.dist-info").mkdir()
    direct_url = {"url": (root / "project").as_uri(), "dir_info": {"editable": True}}
    (packages / "project-1.dist-info/direct_url.json").write_text(json.dumps(direct_url))
    (packages / "by_symlink").symlink_to(root / "checkout/by_symlink")
    argv = [str(root / "venv/bin/python"), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (root / "kernels/with_pth").mkdir(parents=True)
    (root / "kernels/with_pth/kernel.json").write_text(json.dumps({"argv": argv}))


@pytest.fixture(scope="module", params=["PYTHONPATH", "pth"])
def session(request, host, root):
    """A forked kernel with PYTHONPATH, or another environment's kernel with a `.pth` file."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "pth":
            create_environment(root)
            patch.setenv("JUPYTER_PATH", str(root))
        else:
            patch.setenv("PYTHONPATH", ":".join(str(root / name) for name in IMPORT_PATH_ENTRIES))
        kernel = "with_pth" if request.param == "pth" else "python3"
        with (
            closing(Launcher(host.launcher.settings, ("by_namespace", "sums"))) as launcher,
            host.open_session(launcher, kernel) as session,
        ):
            assert launcher.sandbox_name == host.sandbox_name
            session.modules = PATH_MODULES + (("hooked", "by_symlink") * (request.param == "pth"))
            yield session


def test_the_kernel_and_its_children_import_each_library(host, session):
    source = (
        f"import importlib; print(*(importlib.import_module(n).NAME for n in {session.modules}))"
    )
    # To another user, the path entry inside the closed course is absent, and Python warns of that.
    stderr = "subprocess.DEVNULL" if host.sandbox_name == ANOTHER_USER else "subprocess.STDOUT"
    command = f"[sys.executable, '-c', {source!r}], stderr={stderr}"
    in_child = f"import subprocess, sys; print(subprocess.check_output({command}, text=True))"
    for code in (source, in_child):
        assert get_stdout(session.run_cell(code, 60)).split() == list(session.modules)


def test_nothing_else_on_the_import_path_is_readable(host, session):
    # For another user, only modes guard the files outside the course.
    outside_files = () if host.sandbox_name == ANOTHER_USER else PRIVATE_FILES
    for name in (*outside_files, *(f"course/{name}" for name in COURSE_FILES)):
        output = session.run_cell(f"open({str(host.root / name)!r}).close()", 30)
        assert bool(output.error) == host.is_sandboxed, name
    listing = session.run_cell(
        f"import os; os.listdir({str(host.root / 'course/submitted')!r})", 30
    )
    assert bool(listing.error) == host.is_sandboxed


@pytest.mark.parametrize("module", ["sums", "course_tools"])
def test_a_module_of_the_course_is_not_importable(host, session, module):
    """The assignment imports `sums`, so the fork server must not have preloaded it either."""
    assert bool(session.run_cell(f"import {module}", 30).error) == host.is_sandboxed


def test_a_failed_import_can_be_formatted(session):
    """To suggest a module, `traceback` lists each directory on the import path."""
    source = "import traceback\ntry: import absent\nexcept ImportError: traceback.format_exc()"
    assert not session.run_cell(source, 30).error
    assert session.run_cell("import absent", 30).missing_dependency.name == "absent"


def test_a_package_of_the_course_is_importable_if_it_is_listed_as_readable(host, root, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(root / "course"))
    if host.sandbox_name == ANOTHER_USER:
        pytest.skip("this sandbox closes the whole course")
    settings = replace(host.launcher.settings, readable_paths=(str(root / "course/course_tools"),))
    with closing(Launcher(settings, ())) as launcher, host.open_session(launcher) as session:
        assert (
            get_stdout(session.run_cell("import course_tools as t; print(t.NAME)", 30))
            == "course_tools"
        )
