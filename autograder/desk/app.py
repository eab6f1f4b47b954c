"""The desk as a Jupyter Server application, alone or inside JupyterLab's server."""

from pathlib import Path

from jupyter_server.extension.application import ExtensionApp
from traitlets import Bool, Unicode

from autograder.course.lms_token import remove_token_from_environment
from autograder.desk.handlers import ROUTES
from autograder.desk.jobs import JobRegistry, RenderWorker
from autograder.desk.workspace import Workspace


class MarkingDesk(ExtensionApp):
    """The Jupyter Server extension that serves one course under `/desk`."""

    name = "desk"
    description = "Mark an nbgrader course."
    extension_url = "/desk"
    load_other_extensions = False
    static_paths = [str(Path(__file__).with_name("static"))]  # noqa: RUF012

    course_folder = Unicode(
        ".", help="The directory of nbgrader_config.py. By default, the server's own."
    ).tag(config=True)
    unconfined = Bool(False, help="As for `autograder grade --unconfined`.").tag(config=True)

    @classmethod
    def get_extension_package(cls) -> str:
        return "autograder.desk"

    def initialize_handlers(self) -> None:
        remove_token_from_environment()  # before the server can start a kernel or a terminal
        course_directory = Path(self.course_folder).expanduser().resolve()
        self._jobs = JobRegistry(course_directory, self.unconfined)
        self._render_worker = RenderWorker(course_directory)
        handler_arguments = {
            "workspace": Workspace(course_directory),
            "jobs": self._jobs,
            "render_worker": self._render_worker,
        }
        self.handlers = [(pattern, handler, handler_arguments) for pattern, handler in ROUTES]

    async def stop_extension(self) -> None:
        self._jobs.stop()
        self._render_worker.stop()
