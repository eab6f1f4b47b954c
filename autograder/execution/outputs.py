"""Convert a kernel's messages to cell outputs, and drop output that exceeds the limits."""

import contextlib
import re
from dataclasses import dataclass
from typing import Any

from nbclient import NotebookClient
from nbformat import NotebookNode, ValidationError

from autograder.logs import SILENT_LOGGER
from autograder.model.diagnostics import FailureReason, MissingDependency

#: The limit on one notebook's figures and other rich output. `output_kb` limits text.
MAX_DISPLAY_BYTES = 20_000_000
MAX_OUTPUTS = 500
#: In these languages a failed assertion raises an error, and stderr carries ordinary warnings.
_LANGUAGES_WITH_WARNINGS = ("r", "julia")

JupyterMessage = dict[str, Any]


@dataclass(frozen=True)
class CellOutput:
    """The outputs of one executed cell, and how it ended."""

    outputs: list[Any]
    #: The name of the exception, if the cell raised one.
    error: str = ""
    #: Why the kernel had to be replaced, if it had.
    failure_reason: FailureReason | None = None
    #: Whether the cell wrote to stderr, even if the output limit dropped that text.
    wrote_to_stderr: bool = False
    #: Set instead of `wrote_to_stderr` where the text may be a warning from the student's code.
    has_unattributed_stderr: bool = False
    #: What the grading machine lacked, if that is why the cell raised.
    missing_dependency: MissingDependency | None = None
    #: How many top-level statements completed. Set with `failure_reason` or `missing_dependency`.
    completed_statement_count: int = 0


class OutputCollector:
    """Collects the outputs of one kernel's cells, one cell after another."""

    def __init__(
        self, max_stream_bytes: int, ignored_stderr_pattern: str = "", language: str = "python"
    ) -> None:
        self._max_stream_bytes = max_stream_bytes
        self._ignored_stderr_pattern = ignored_stderr_pattern
        self._may_warn_on_stderr = language.lower() in _LANGUAGES_WITH_WARNINGS
        self._display_bytes = 0
        self.freeze_earlier_cells()

    def freeze_earlier_cells(self) -> None:
        """Prevent later messages, such as display updates, from changing the outputs so far."""
        self._client = NotebookClient(
            NotebookNode(cells=[]), record_timing=False, store_widget_state=False, log=SILENT_LOGGER
        )
        self._client.comm_open_handlers = {}

    def begin_cell(self) -> None:
        """Reset the per-cell state and limits. Later messages belong to a new cell."""
        self.outputs: list[Any] = []
        self.error = ""
        self.wrote_to_stderr = self.has_unattributed_stderr = False
        self._stream_bytes = self._result_count = 0
        self._cell = NotebookNode(outputs=self.outputs, metadata={})
        self._client.nb.cells.append(self._cell)
        self._client.clear_before_next_output = False

    def add_message(self, message: JupyterMessage, size_bytes: int) -> None:
        """Apply the IOPub `message` to the current cell, unless it exceeds a limit."""
        message_type, content = message["msg_type"], message["content"]
        if message_type == "error":
            self.error = str(content["ename"])
        if message_type == "stream" and content["name"] == "stderr":
            pattern = self._ignored_stderr_pattern
            if pattern and re.search(pattern, content["text"]):
                return
            self.has_unattributed_stderr = self._may_warn_on_stderr
            self.wrote_to_stderr = not self._may_warn_on_stderr
        if self._reserve_capacity(message_type, size_bytes):
            with contextlib.suppress(ValidationError):  # no notebook could hold this output
                self._client.process_message(message, self._cell, len(self._client.nb.cells) - 1)
            self.outputs = self._cell.outputs

    def _reserve_capacity(self, message_type: str, size_bytes: int) -> bool:
        """Count a message against the output limits, and return whether it may be kept."""
        if message_type == "stream":
            self._stream_bytes += size_bytes
            # The agent truncates the text itself. The factor allows for the JSON overhead.
            return self._stream_bytes <= 16 * self._max_stream_bytes
        if message_type in ("error", "execute_result") and size_bytes < 20_000:
            self._result_count += 1
            return self._result_count < MAX_OUTPUTS
        if self._display_bytes + size_bytes > MAX_DISPLAY_BYTES or len(self.outputs) >= MAX_OUTPUTS:
            return False
        self._display_bytes += size_bytes
        return True
