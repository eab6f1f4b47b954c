"""The base of every handler: authentication, the content security policy and error responses."""

import contextlib
import getpass
import secrets
from functools import cached_property
from http.client import responses
from types import TracebackType
from typing import Any
from urllib.parse import unquote

from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import JupyterHandler
from tornado import web

from autograder.desk import pages
from autograder.desk.jobs import JobRegistry, RenderWorker
from autograder.desk.workspace import LoadedAssignment, Workspace
from autograder.errors import UserError

#: Holds the name that a marker entered, on servers that do not identify their users.
_MARKER_COOKIE = "desk-marker"
_MAX_MARKER_NAME_LENGTH = 60


class DeskHandler(JupyterHandler):
    """Subclasses override `handle_get` or `handle_post`. Jupyter Server checks the XSRF token."""

    auth_resource = "desk"

    def initialize(
        self, workspace: Workspace, jobs: JobRegistry, render_worker: RenderWorker
    ) -> None:
        self.render_worker = render_worker
        self.workspace = workspace
        self.jobs = jobs

    @web.authenticated
    @authorized
    async def get(self, *_: str) -> None:
        self.set_header("Cache-Control", "no-store")
        await self.handle_get()

    @web.authenticated
    @authorized
    async def post(self, *_: str) -> None:
        self.finish(await self.handle_post())

    async def handle_get(self) -> None:
        """Respond to an authorised GET request."""
        raise web.HTTPError(405)

    async def handle_post(self) -> dict[str, Any]:
        """Return the JSON response to an authorised POST request."""
        raise web.HTTPError(405)

    @cached_property
    def nonce(self) -> str:
        return secrets.token_urlsafe()

    @property
    def content_security_policy(self) -> str:
        """Only scripts with the nonce run, since the server may also serve students' files."""
        desk_policy = (
            f"default-src 'none'; script-src 'nonce-{self.nonce}'; img-src data:; "
            "style-src 'self' 'unsafe-inline'; connect-src 'self'; base-uri 'none'; "
            "form-action 'none'"
        )
        return f"{desk_policy}, {self.server_policy}"  # a browser enforces both

    @property
    def server_policy(self) -> str:
        return super().content_security_policy

    @cached_property
    def loaded(self) -> LoadedAssignment:
        """The assignment that the URL names."""
        return self.workspace.get_assignment(self.path_args[0])

    @property
    def assignment_name(self) -> str:
        """The canonical name of the assignment that the URL names."""
        return self.loaded.assignment.name

    @property
    def urls(self) -> pages.DeskUrls:
        return pages.DeskUrls(self.base_url, self.path_args[0] if self.path_args else "")

    def get_parameter(self, name: str, default: str | None = None) -> str:
        """Return the query parameter `name`, unstripped because it may be a file name.

        If it is absent, return `default`, or respond with 400 if that is None.
        """
        if default is None:
            return self.get_query_argument(name, strip=False)
        return self.get_query_argument(name, default, strip=False)

    @property
    def has_user_names(self) -> bool:
        """Whether the server identifies users, as a hub does and a token or password does not."""
        return not type(self.identity_provider).__module__.startswith("jupyter_server.")

    @property
    def marker(self) -> str:
        """The marker's name: the hub's user name, else the cookie's, else the system account's."""
        if self.has_user_names:
            return str(self.current_user.username)
        name = " ".join(unquote(self.get_cookie(_MARKER_COOKIE) or "").split())
        with contextlib.suppress(KeyError, OSError):  # a container's user may have no name
            name = name or getpass.getuser()
        return name[:_MAX_MARKER_NAME_LENGTH] or "marker"

    @property
    def frame_context(self) -> dict[str, Any]:
        """The variables of `frame.html`."""
        return {
            "nonce": self.nonce,
            "xsrf": self.xsrf_token.decode(),
            "marker": self.marker if self.current_user else "",
            "has_user_names": self.has_user_names,
        }

    def send_page(self, template: str, **context: object) -> None:
        """Finish the response with `template`, a page or a fragment, rendered with `context`."""
        self.finish(pages.render_page(template, self.urls, **self.frame_context, **context))

    def log_exception(
        self,
        typ: type[BaseException] | None,
        value: BaseException | None,
        tb: TracebackType | None,
    ) -> None:
        """Log every exception except `UserError`, which the response already explains."""
        if not isinstance(value, UserError):
            super().log_exception(typ, value, tb)

    def write_error(self, status_code: int, **kwargs: Any) -> None:
        """Send the error's message, as a page for a navigation and as JSON for a script."""
        _, error, _ = kwargs.get("exc_info", (None, None, None))
        if isinstance(error, UserError):
            self.set_status(400)
            message = str(error)
        elif isinstance(error, OSError):
            message = str(error)
        elif status_code == 403:
            message = "The server refused the request. Log in again, for example in another tab."
        elif status_code == 500:
            message = "The desk had an internal error. The server's log has the traceback."
        else:
            message = f"{responses.get(status_code, 'Error')}."
        if self.request.method == "GET" and "X-XSRFToken" not in self.request.headers:
            self.send_page("error.html", message=message)
        else:
            self.finish({"message": message})
