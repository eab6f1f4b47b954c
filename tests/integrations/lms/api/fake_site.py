"""A loopback HTTP server with fault injection, and the course that the fake LMSs share."""

import email.parser
import email.policy
import json
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qs, unquote, urlsplit

#: 17:00 in New York, as in `helpers.DEADLINE_CONFIG`.
DUE_AT = datetime(2027, 3, 5, 22, 0, tzinfo=UTC)
ON_TIME = DUE_AT - timedelta(hours=5, seconds=23)
LATE = DUE_AT + timedelta(hours=3, seconds=23)


@dataclass
class ReceivedRequest:
    method: str
    path: str
    #: The query's and the form's fields, each with a list of values.
    fields: dict[str, list[str]]
    headers: dict[str, str]
    #: The name and contents of an uploaded file.
    upload: tuple[str, bytes] | None
    #: The request line, headers and body.
    raw_text: str

    def get_field(self, name, default=None):
        return self.fields.get(name, [default])[-1]

    @property
    def summary(self):
        """The text that a fault's pattern is searched in."""
        fields = " ".join(f"{name}={values[-1]}" for name, values in self.fields.items())
        return f"{self.method} {self.path} {fields}"


@dataclass
class Reply:
    """A response. A `body` that is not bytes is sent as JSON."""

    body: object = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


#: Replies that close the connection, and that stay silent until the server stops.
DISCONNECT, HANG = Reply(status=-1), Reply(status=-2)


def make_redirect(url, status=302):
    return Reply(status=status, headers={"Location": url})


@dataclass
class _Fault:
    pattern: str
    reply: Reply | Callable
    remaining_count: float
    is_after_processing: bool


class LoopbackServer:
    """Records each request, and answers it with `respond` unless a fault matches."""

    def __init__(self, respond=None):
        self.requests = []
        self._faults = []
        self._stopping = threading.Event()
        self._lock = threading.RLock()
        if respond:
            self.respond = respond

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _RequestHandler)
        self._server.site = self
        self._server.daemon_threads = False  # so that `server_close` joins them
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.02,))
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._server.shutdown()
        self._server.server_close()
        self._thread.join()

    def add_fault(self, pattern, reply, count=1, is_after_processing=False):
        """Answer the next `count` requests whose summary matches `pattern` with `reply`.

        A callable `reply` is called with the request, and may return None for the normal reply.
        """
        self._faults.append(_Fault(pattern, reply, count, is_after_processing))

    def clear_faults(self):
        self._faults.clear()

    def count_requests(self, pattern):
        return sum(bool(re.search(pattern, request.summary)) for request in self.requests)

    def handle_request(self, request):
        with self._lock:
            self.requests.append(request)
            for fault in self._faults:
                if fault.remaining_count and re.search(fault.pattern, request.summary):
                    fault.remaining_count -= 1
                    if fault.is_after_processing:
                        self.respond(request)
                    reply = fault.reply(request) if callable(fault.reply) else fault.reply
                    if reply:
                        break
            else:
                reply = self.respond(request)
        if reply is HANG:
            self._stopping.wait()
        return reply


class _RequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = urlsplit(self.path)
        fields, upload = parse_qs(url.query), None
        content_type = self.headers.get("Content-Type", "")
        if content_type.startswith("multipart/"):
            parser = email.parser.BytesParser(policy=email.policy.HTTP)
            message = parser.parsebytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
            for part in message.iter_parts():
                contents = part.get_payload(decode=True)
                if part.get_filename():
                    upload = part.get_filename(), contents
                elif upload is None:  # as S3 does, ignore the fields after the file
                    name = part.get_param("name", header="content-disposition")
                    fields[name] = [contents.decode()]
        else:
            fields |= parse_qs(body.decode(), keep_blank_values=True)
        raw_text = f"{self.requestline}\n{self.headers}\n{body.decode(errors='replace')}"
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = ReceivedRequest(
            self.command, unquote(url.path), fields, headers, upload, raw_text
        )
        reply = self.server.site.handle_request(request)
        if reply.status > 0:
            self._send_reply(reply)

    do_POST = do_PUT = do_GET

    def _send_reply(self, reply):
        is_json = not isinstance(reply.body, bytes)
        body = json.dumps(reply.body).encode() if is_json else reply.body
        self.send_response(reply.status)
        self.send_header("Content-Type", "application/json" if is_json else "text/html")
        self.send_header("Content-Length", str(len(body)))
        for name, value in reply.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@dataclass
class FakeAttempt:
    submitted_at: datetime
    #: Each file's id, by name.
    file_ids: dict[str, int]
    text: str = ""
    is_draft: bool = False


@dataclass
class FakeStudent:
    id: int
    login: str
    group: str = ""
    attempts: list[FakeAttempt] = field(default_factory=list)
    #: An override of the assignment's due date.
    due_at: datetime | None = None
    #: Moodle only.
    extended_until: datetime | None = None
    is_locked: bool = False
    #: Canvas only.
    is_excused: bool = False
    is_assigned: bool = True

    @property
    def last_name(self):
        return self.login.removeprefix("s_").upper()


class FakeSite(LoopbackServer):
    """A course with one assignment, "hw", out of 7. Subclasses add an LMS's API and its grades.

    Files are served by `file_host`, a second server, as if they were in a cloud's storage.
    """

    token = "5ecre7" * 5 + "00"

    def __init__(self):
        super().__init__()
        self.students = {}
        self.files = {}
        self.title, self.max_points, self.due_at = "hw", 7, DUE_AT
        self.other_titles = ["Quiz"]
        self.is_group_assignment = self.is_anonymous = self.is_moderated = False
        #: The LMS's own deduction from a late submission, in points.
        self.late_deduction = 0
        self.is_token_expired = False
        self.file_host = LoopbackServer(self.respond_as_file_host)
        self._ids = count(9001)

    def __enter__(self):
        self.file_host.__enter__()
        return super().__enter__()

    def __exit__(self, *_):
        self.file_host.__exit__()
        super().__exit__()

    @property
    def config(self):
        return f"c.LmsSite.course_url = {self.course_url!r}\n"

    def add_student(self, login, **fields):
        self.students[login] = FakeStudent(101 + len(self.students), login, **fields)
        return self.students[login]

    def submit(self, login, files, submitted_at=None, **fields):
        """Submit `files`, which are bytes by name, for the student and the rest of their group."""
        student = self.students[login]
        submitted_at = submitted_at or ON_TIME + timedelta(minutes=len(student.attempts))
        file_ids = {name: self.store_file(contents) for name, contents in files.items()}
        for member in self.list_members(student):
            member.attempts.append(FakeAttempt(submitted_at, file_ids, **fields))

    def store_file(self, contents):
        file_id = next(self._ids)
        self.files[file_id] = contents
        return file_id

    def list_members(self, student):
        if not (self.is_group_assignment and student.group):
            return [student]
        return [member for member in self.students.values() if member.group == student.group]

    def get_group_id(self, student):
        """Return a number for the student's group, which is also some user's id; 0 if none."""
        return self.list_members(student)[0].id if student.group else 0

    def find_student(self, user_id):
        [student] = [student for student in self.students.values() if student.id == int(user_id)]
        return student

    def respond_as_file_host(self, request):
        return Reply(self.files[int(request.path.removeprefix("/stored/"))])
