"""Create a course (`autograder init`) or an assignment (`autograder new`) from the templates."""

import re
import secrets
from pathlib import Path

from nbgrader.coursedir import CourseDirectory

from autograder import files
from autograder.course import variant_file
from autograder.course.layout import Course, load_course
from autograder.course.template import STARTER_PATH, TEMPLATE_DIRECTORY, copy_template_course
from autograder.errors import UserError

_ASSIGNMENT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_SEED_SETTING = re.compile(r"^c\.Autograder\.variant_seed = \d+", re.MULTILINE)
PLUG_IN_SNIPPET = "    from autograder import plug_in\n    plug_in(c)"


def initialize_course(directory: Path, *, should_keep_variants: bool = False) -> list[str]:
    """Copy the bundled course into `directory`, and return the messages to show to the user.

    No existing file is changed, except that patterns are appended to `.gitignore`. A new
    configuration gets its own `variant_seed`, from which the first build draws the parameter sets.
    With `should_keep_variants`, the bundled seed, sets and releases are copied instead.
    """
    has_config = (directory / "nbgrader_config.py").exists()
    existing_course = load_course(directory) if has_config else None
    coursedir = existing_course.coursedir if existing_course else CourseDirectory()
    existing_paths = copy_template_course(
        directory,
        {"source": coursedir.source_directory, "release": coursedir.release_directory},
        excluded_paths=() if should_keep_variants else _list_drawn_paths(),
    )
    if not should_keep_variants and not has_config:
        _write_variant_seed(directory / "nbgrader_config.py")
    student_directories = (
        coursedir.submitted_directory,
        coursedir.autograded_directory,
        coursedir.feedback_directory,
    )
    ignored_directories = (".autograder", *student_directories, "reports")
    patterns = [f"/{name}/" for name in ignored_directories]
    # Downloads, rosters, exports and allowances identify students. A Gradescope zip has the seed.
    patterns += ["/gradebook.db*", "/*.csv", "/*.xlsx", "/*.zip"]
    _extend_gitignore(directory, [*patterns, "__pycache__/", ".ipynb_checkpoints/"])
    messages = [f"The course is in {directory}. Go there and run `autograder build`."]
    if existing_paths:
        messages.append(f"{len(existing_paths)} files already existed, and were not changed.")
    if existing_course and "variant_seed" not in existing_course.config.Autograder:
        messages.append(
            "For numbers that no other course has, add this line to nbgrader_config.py before you "
            f"build:\n\n    {_format_new_seed()}\n"
        )
    if existing_course and not existing_course.settings.plugged_in:
        messages.append(f"Add these lines at the end of nbgrader_config.py:\n\n{PLUG_IN_SNIPPET}")
        if "solution_directory" not in existing_course.config.CourseDirectory:
            messages.append('    c.CourseDirectory.solution_directory = "solutions"')
    return messages


def _format_new_seed() -> str:
    return f"c.Autograder.variant_seed = {secrets.randbelow(10**9)}"


def _write_variant_seed(config_path: Path) -> None:
    config = _SEED_SETTING.sub(_format_new_seed(), config_path.read_text(encoding="utf-8"))
    files.replace_file(config_path, config.encode())


def _list_drawn_paths() -> list[Path]:
    """Return the bundled course's parameter sets, and the releases that embed them.

    The worked solutions are not among these, because they do not depend on the seed.
    """
    set_paths = sorted(TEMPLATE_DIRECTORY.glob(f"source/*/{variant_file.FILE_NAME}"))
    return [*set_paths, *(TEMPLATE_DIRECTORY / "release" / path.parent.name for path in set_paths)]


def _extend_gitignore(directory: Path, patterns: list[str]) -> None:
    with (directory / ".gitignore").open("a+", errors="replace") as file:
        file.seek(0)
        existing_lines = file.read().splitlines()
        if missing_patterns := [pattern for pattern in patterns if pattern not in existing_lines]:
            lines = ["# Student data and the secret seed stay out of git.", *missing_patterns, ""]
            separator = "\n" if existing_lines else ""
            file.write(separator + "\n".join(lines))


def create_assignment(course: Course, name: str) -> list[Path]:
    """Create the assignment `name` from the starter, and return its notebook and reference paths.

    Raise `UserError`, with nothing written, if `name` is invalid or already in use.
    """
    if not (course.root / "nbgrader_config.py").is_file() and not course.list_assignments():
        raise UserError(
            f"{course.root} is not a course. Change to the course directory, or create one with "
            "`autograder init DIR`."
        )
    if not _ASSIGNMENT_NAME.fullmatch(name):
        raise UserError(
            f"{name!r} cannot name an assignment. Use up to 64 letters, digits, - and _, "
            "beginning with a letter or digit, as in ps6-trees."
        )
    if name.casefold() == course.reference_directory.name:
        raise UserError(
            f"{name!r} cannot name an assignment, because that name is reserved for "
            f"{course.reference_directory}. Choose another name."
        )
    module_name = name.replace("-", "_")
    notebook_path = course.get_source_directory(name) / f"{name}.ipynb"
    reference_path = course.reference_directory / f"{module_name}.py"
    # `build` would replace an existing release or solution, and a package would shadow the module.
    directories = [
        course.get_source_directory(name),
        course.get_release_directory(name),
        course.get_solution_directory(name),
    ]
    for path in (*directories, reference_path, course.reference_directory / module_name):
        _require_unused_path(path)
    for path, template in ((reference_path, "reference.py"), (notebook_path, "notebook.ipynb")):
        text = (TEMPLATE_DIRECTORY / STARTER_PATH / template).read_text(encoding="utf-8")
        text = text.replace("REFERENCE_NAME", module_name).replace("ASSIGNMENT_NAME", name)
        files.write_files(path.parent, {path.name: text.encode()})
    return [notebook_path, reference_path]


def _require_unused_path(path: Path) -> None:
    """Raise `UserError` if `path` exists. Case is ignored, since the course may move to macOS."""
    for sibling in path.parent.glob("*"):
        if sibling.name.casefold() == path.name.casefold():
            raise UserError(
                f"{sibling} exists already, so nothing was written. Choose another name."
            )
