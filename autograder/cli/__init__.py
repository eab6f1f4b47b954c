"""The command line. Commands import their dependencies lazily, so that `--help` is fast."""

from autograder.cli import authoring, getting_started, grading, import_export, pull_push, watch
from autograder.cli.program import main

# Importing a module registers its commands with `main`.
__all__ = ["authoring", "getting_started", "grading", "import_export", "main", "pull_push", "watch"]
