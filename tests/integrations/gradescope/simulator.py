"""Gradescope's directory layout in a temporary directory, where the zip's scripts can run."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from autograder import files
from tests.execution.machines import LANDLOCK, NAMESPACES, Machine

#: As root, a container without namespaces or Landlock. Other users get the host's sandbox.
CONTAINER = Machine(NAMESPACES + LANDLOCK if os.geteuid() == 0 else ())
NOW = "2027-03-05T12:00:00.000000-08:00"


@dataclass
class GradescopeSimulator:
    directory: Path

    @property
    def root(self):
        return self.directory / "gradescope"

    @property
    def prefix(self):
        return self.directory / "kit"

    def unpack_bundle(self, bundle):
        shutil.rmtree(self.root, ignore_errors=True)
        with zipfile.ZipFile(bundle) as archive:
            archive.extractall(self.root / "source")
            mode = archive.getinfo("run_autograder").external_attr >> 16
        (self.root / "results").mkdir()
        shutil.copy(self.root / "source/run_autograder", self.root)
        (self.root / "run_autograder").chmod(mode)

    def link_python(self):
        """Create a venv of links to the installed libraries, so `setup.sh` downloads nothing."""
        python = self.prefix / "python"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", python], check=True)
        [packages] = python.glob("lib/*/site-packages")
        for path in Path(sysconfig.get_path("purelib")).iterdir():
            is_this_package = path.name == "autograder" or "ml_exercise_kit" in path.name
            if not is_this_package:
                (packages / path.name).symlink_to(path)

    def start_script(self, script):
        home = Path(tempfile.mkdtemp(dir=self.directory))
        variables = {"GRADESCOPE_ROOT": self.root, "KIT_PREFIX": self.prefix, "PIP_NO_INDEX": "1"}
        return subprocess.Popen(
            CONTAINER.wrap_command(script, home),
            cwd=self.root,
            env={"PATH": "/usr/bin:/bin", "HOME": self.directory, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run_setup(self):
        """Run `setup.sh`, and return its exit code and output."""
        with self.start_script(["/bin/bash", "source/setup.sh"]) as process:
            output = process.stdout.read()
        return process.returncode, output

    def submit(self, submission_files, previous_submissions=()):
        files.replace_directory(self.root / "submission", submission_files)
        metadata = {
            "created_at": NOW,
            "users": [],
            "previous_submissions": list(previous_submissions),
        }
        (self.root / "submission_metadata.json").write_text(json.dumps(metadata))

    def run_autograder(self):
        """Run `run_autograder`, and return the results (None if absent) and the output."""
        with self.start_script([self.root / "run_autograder"]) as process:
            output = process.stdout.read()
        return self.results, output

    @property
    def results(self):
        path = self.root / "results/results.json"
        return json.loads(path.read_bytes()) if path.exists() else None


@contextmanager
def create_simulator():
    """Yield a simulator outside pytest's temporary directory, which other users cannot enter."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o755)
        yield GradescopeSimulator(Path(directory))
