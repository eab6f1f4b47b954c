"""The entry point of `setup.sh` and `run_autograder`. Its arguments are those of `main`."""

import sys
from pathlib import Path

from autograder.startup import configure_interpreter


def main(step: str, root: str, course_directory: str) -> None:
    """Run `step`, "set-up" or "grade", with the directories of `GradescopeContainer`."""
    configure_interpreter()

    from autograder.errors import UserError
    from autograder.execution.launcher import NoSandboxError
    from autograder.integrations.gradescope import container
    from autograder.reporting.messages import gradescope as messages

    steps = {"set-up": container.set_up_container, "grade": container.grade_container_submission}
    try:
        steps[step](container.GradescopeContainer(Path(root), Path(course_directory)))
    except NoSandboxError as error:
        sys.exit(messages.NO_SANDBOX.format(probe_failures=error.probe_failures))
    except UserError as error:
        sys.exit(f"{messages.NOT_GRADED}: {error}" if step == "grade" else str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
