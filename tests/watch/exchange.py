"""Students who use nbgrader's own exchange classes, with none of the course's configuration."""

import logging
import shutil
from dataclasses import dataclass
from pathlib import Path

from bs4 import BeautifulSoup
from nbgrader.auth import Authenticator
from nbgrader.coursedir import CourseDirectory
from nbgrader.exchange import default
from traitlets.config import Config

from tests.courses import SampleCourse

_QUIET_LOG = logging.Logger("quiet", logging.CRITICAL + 1)


@dataclass
class SampleExchange:
    """An exchange in `root`, to which the assignment of `course` is released."""

    root: Path
    course: SampleCourse
    course_id: str = "test"

    def __post_init__(self):
        [self.notebook] = self.course.assignment.source_notebooks
        directory = self.root / "exchange" / self.course_id
        self.inbound, self.feedback = directory / "inbound", directory / "feedback"
        self.inbound.mkdir(parents=True)
        (directory / "outbound" / self.course.name).mkdir(parents=True)
        with (self.course.root / "nbgrader_config.py").open("a") as file:
            file.write(f"\nc.Exchange.root = {str(directory.parent)!r}\n")

    def submit(self, student_id, contents, file_name=None, timestamp=None):
        """Submit answers by grade id, or a file's bytes. Return the submission's timestamp."""
        directory = self.root / "students" / student_id / self.course.name
        directory.mkdir(parents=True, exist_ok=True)
        for path in directory.glob("*.ipynb"):
            path.unlink()
        (directory / (file_name or self.notebook.file_name)).write_bytes(
            contents if isinstance(contents, bytes) else self.notebook.fill_answers(contents)
        )
        submit = self._create_command(default.ExchangeSubmit, student_id)
        if timestamp:
            submit.set_timestamp = lambda: setattr(submit, "timestamp", timestamp)
        submit.start()
        return submit.timestamp

    def fetch_html(self, student_id, timestamp):
        """Fetch feedback, and return the page of the submission at `timestamp`, or ""."""
        directory = self.root / "students" / student_id / self.course.name / "feedback" / timestamp
        shutil.rmtree(directory, ignore_errors=True)
        if self.feedback.exists():
            self._create_command(default.ExchangeFetchFeedback, student_id).start()
        return "".join(path.read_text() for path in directory.glob("*.html"))

    def fetch_text(self, student_id, timestamp):
        return extract_text(self.fetch_html(student_id, timestamp))

    def _create_command(self, command_class, student_id):
        home = self.root / "students" / student_id
        names = {"course_id": self.course_id, "assignment_id": self.course.name}
        paths = {"root": self.root / "exchange", "cache": home / "cache", "assignment_dir": home}
        config = Config(
            CourseDirectory=Config(student_id=student_id, **names),
            Exchange=Config({name: str(path) for name, path in paths.items()}),
        )
        return command_class(
            coursedir=CourseDirectory(config=config),
            authenticator=Authenticator(config=config),
            config=config,
            log=_QUIET_LOG,
        )


def extract_text(html):
    """Return the visible text of a page, with single spaces."""
    main = BeautifulSoup(html, "html.parser").main
    return " ".join(main.get_text().split()) if main else ""
