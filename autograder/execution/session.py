"""One notebook's kernel, which can be restored to its state after any of its cells.

The reliable way to restore a state is to start a kernel and replay the cells up to that point. A
session does so when a cell has hung or crashed its kernel, and when a grader-side test needs an
earlier state that no fork preserves.
"""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from autograder.analysis import parsing
from autograder.execution import programs
from autograder.execution.client import KernelClient
from autograder.execution.errors import ExternalKillError, KernelFailure, NotebookTimeoutError
from autograder.execution.launcher import Launcher
from autograder.execution.outputs import CellOutput, OutputCollector
from autograder.execution.rpc import AgentClient, ForkFailure, RpcConnection
from autograder.model.diagnostics import FailureReason
from autograder.model.kernel_settings import CellOrigin
from autograder.model.source import SourceNotebook
from autograder.model.types import Files

#: A replayed cell gets this multiple of its timeout, and all replays this multiple of the
#: notebook's.
REPLAY_TIMEOUT_FACTOR = 3
#: The grader's forks count towards these limits, although they are not the student's.
_FORK_SENSITIVE_REASONS = (FailureReason.OUT_OF_MEMORY, FailureReason.TOO_MANY_PROCESSES)


@dataclass(eq=False)
class _ExecutedCell:
    """A cell in the form in which it is replayed."""

    source: str
    timeout_seconds: float
    origin: CellOrigin


@dataclass(eq=False)
class KernelSnapshot:
    """The kernel's state after `cells`, which a fork preserves or a replay restores."""

    cells: tuple[_ExecutedCell, ...]
    #: The agent that created a fork with this state, and that fork's id.
    fork_owner: AgentClient | None = None
    fork_id: int | None = None


class Session:
    """Runs one notebook's cells, and replaces the kernel whenever a cell hangs or crashes it.

    Any method raises `NotebookTimeoutError` once the notebook has exceeded its timeout, and
    `ExternalKillError` if the kernel is killed externally twice in one call.
    """

    def __init__(
        self,
        launcher: Launcher,
        notebook: SourceNotebook,
        files: Files,
        timeout_seconds: float,
        directory: Path = Path(),
    ) -> None:
        """Prepare a session whose cells may take `timeout_seconds` in total.

        The kernel starts on first use, in a private copy of the path `directory` that contains
        `files`.
        """
        self._launcher, self._notebook = launcher, notebook
        self.initial_files, self._directory = files, directory
        self._timeout_seconds = timeout_seconds
        self.reset_timeout()
        #: The cells that produce the notebook's current state, and those that this kernel has run.
        self._history: list[_ExecutedCell] = []
        self._executed_cells: list[_ExecutedCell] = []
        self._kernel: KernelClient | None = None
        self._agent_client: AgentClient | None = None
        #: Snapshots retained since the last cell. They need a fork only if another cell runs.
        self._pending_snapshots: list[KernelSnapshot] = []
        self._may_fork = True
        #: The snapshot whose fork `_find_fork` returned last.
        self._active_snapshot: KernelSnapshot | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close_kernel()

    def reset_timeout(self) -> None:
        """Restore the remaining time, for cells and for replays, to the full timeout."""
        self._remaining_seconds = self._timeout_seconds
        self._remaining_replay_seconds = REPLAY_TIMEOUT_FACTOR * self._timeout_seconds

    def run_cell(
        self, source: str, timeout_seconds: float, origin: CellOrigin = CellOrigin.STUDENT
    ) -> CellOutput:
        """Run `source` as the next cell, and return its output.

        If it hangs or crashes the kernel, the output has a `failure_reason`, and later cells still
        see the effects of its completed statements.
        """
        cell = _ExecutedCell(source, timeout_seconds, origin)
        outputs: list[Any] = []

        def attempt() -> CellOutput:
            self._fork_pending_snapshots()
            kernel = self._restore_kernel(self._history)
            with self._charge_time(kernel, timeout_seconds) as allowed_seconds:
                output = kernel.run_cell(source, allowed_seconds, origin)
            if output.failure_reason:
                outputs[:] = output.outputs
                raise KernelFailure(output.failure_reason, output.completed_statement_count)
            self._executed_cells.append(cell)
            return output

        try:
            output = self._run_with_retries(attempt)
        except KernelFailure as failure:
            output = failure.to_cell_output(outputs)
            cell = replace(
                cell, source=self._strip_failed_code(source, failure.completed_statement_count)
            )
        self._history.append(cell)
        return output

    def capture_variables(
        self, names: Iterable[str], timeout_seconds: float
    ) -> tuple[KernelSnapshot, dict[str, Any]]:
        """Return a snapshot of the current state, and the values of those `names` that exist.

        A value that is not plain data is returned as `IN_KERNEL`.
        """

        def attempt() -> dict[str, Any]:
            kernel = self._restore_kernel(self._history)
            with self._charge_time(kernel, timeout_seconds) as allowed_seconds:
                return self._get_agent().read_variables(names, allowed_seconds)

        values = self._run_with_retries(attempt)
        return self.create_snapshot(), values

    def create_snapshot(self) -> KernelSnapshot:
        """Return a snapshot of the current state. It needs no kernel until it is used."""
        return KernelSnapshot(tuple(self._history))

    def retain_snapshot(self, snapshot: KernelSnapshot) -> None:
        """Preserve `snapshot` in a fork, if possible, before the next cell changes the state."""
        self._pending_snapshots.append(snapshot)

    def run_rpc[T](
        self,
        snapshot: KernelSnapshot,
        timeout_seconds: float,
        callback: Callable[[RpcConnection], T],
    ) -> T:
        """Call `callback` with an RPC connection to the state of `snapshot`, and return its result.

        `timeout_seconds` applies to each operation. `callback` is called again after a failure
        that the student did not cause. Any other failure raises `KernelFailure`.
        """

        def attempt() -> T:
            fork_id = self._find_fork(snapshot)
            kernel = self._restore_kernel(self._executed_cells if fork_id else snapshot.cells)
            return self._call_with_connection(kernel, fork_id, timeout_seconds, callback)

        return self._run_with_retries(attempt)

    def run_isolated_rpc[T](
        self,
        timeout_seconds: float,
        callback: Callable[[RpcConnection], T],
        total_timeout_seconds: float,
    ) -> T:
        """Like `run_rpc` for the current state, but discard the side effects of `callback`.

        All of its operations together may take `total_timeout_seconds`.
        """

        def attempt() -> T:
            kernel, agent = self._restore_kernel(self._history), self._get_agent()
            fork_id = agent.create_fork() if self._may_fork else None
            result = self._call_with_connection(
                kernel, fork_id, timeout_seconds, callback, total_timeout_seconds
            )
            if fork_id is not None and agent.is_fork_usable(fork_id):
                agent.terminate_fork(fork_id)
                kernel.update_usage()
            else:
                self._close_kernel()
            return result

        try:
            return self._run_with_retries(attempt)
        except ForkFailure:
            self._close_kernel()  # the fork may have changed files
            raise

    def append_cell(
        self, source: str, timeout_seconds: float, origin: CellOrigin, output: CellOutput
    ) -> None:
        """Add a cell that produced `output` in another session. It runs only when needed."""
        if output.failure_reason:
            source = self._strip_failed_code(source, output.completed_statement_count)
        self._history.append(_ExecutedCell(source, timeout_seconds, origin))

    def read_written_files(self) -> Files:
        """Return the working directory's new and changed files, or none if the kernel fails."""
        with contextlib.suppress(KernelFailure):
            return self._run_with_retries(
                lambda: self._restore_kernel(self._history).read_written_files()
            )
        return {}

    @contextlib.contextmanager
    def exclude_from_history(self) -> Iterator[None]:
        """Omit the cells that run in this block from later replays, then terminate all forks."""
        history = list(self._history)
        yield
        self._history, self._pending_snapshots = history, []
        if self._executed_cells[: len(history)] == history:
            self._executed_cells = list(history)
        if self._agent_client:
            for fork_id in list(self._agent_client.fork_fingerprints):
                self._agent_client.terminate_fork(fork_id)

    def _call_with_connection[T](
        self,
        kernel: KernelClient,
        fork_id: int | None,
        timeout_seconds: float,
        callback: Callable[[RpcConnection], T],
        total_timeout_seconds: float = math.inf,
    ) -> T:
        """Call `callback` with a connection to `kernel` or its fork, and charge the time."""
        agent = self._get_agent()
        with (
            self._charge_time(kernel, total_timeout_seconds) as allowed_seconds,
            agent.open_connection(fork_id, timeout_seconds, allowed_seconds) as connection,
        ):
            return callback(connection)

    def _run_with_retries[T](self, attempt: Callable[[], T]) -> T:
        """Call `attempt`. Retry after one external kill, or if forks may have exceeded a limit."""
        was_killed = False
        while True:
            try:
                return attempt()
            except ExternalKillError:
                self._close_kernel()
                if was_killed:
                    raise
                was_killed = True
            except KernelFailure as failure:
                may_be_caused_by_forks = failure.reason in _FORK_SENSITIVE_REASONS and bool(
                    self._agent_client and self._agent_client.fork_fingerprints
                )
                if not isinstance(failure, ForkFailure):
                    self._close_kernel()
                if self._remaining_seconds <= 0:
                    raise NotebookTimeoutError from None
                if not may_be_caused_by_forks:
                    raise
                self._may_fork = False

    @contextlib.contextmanager
    def _charge_time(self, kernel: KernelClient, timeout_seconds: float) -> Iterator[float]:
        """Charge the block to the notebook's timeout, and yield the seconds that it may take."""
        if self._remaining_seconds <= 0:
            raise NotebookTimeoutError
        start_seconds = kernel.clock.elapsed_seconds
        try:
            yield min(timeout_seconds, self._remaining_seconds)
        finally:
            self._remaining_seconds -= kernel.clock.elapsed_seconds - start_seconds

    def _fork_pending_snapshots(self) -> None:
        """Create one fork for the retained snapshots, before another cell changes the state."""
        snapshots, self._pending_snapshots = self._pending_snapshots, []
        if not (
            snapshots
            and self._may_fork
            and self._agent_client
            and self._executed_cells == self._history
        ):
            return
        try:
            fork_id = self._agent_client.create_fork()
        except KernelFailure:
            self._may_fork = False
            return self._close_kernel()
        for snapshot in snapshots:
            snapshot.fork_owner, snapshot.fork_id = self._agent_client, fork_id

    def _find_fork(self, snapshot: KernelSnapshot) -> int | None:
        """Return the id of a usable fork for `snapshot`, or None.

        The active snapshot's fork stays usable after file changes, since its own calls may have
        made them.
        """
        agent = self._agent_client
        if (
            agent is None
            or snapshot.fork_owner is not agent
            or snapshot.fork_id not in agent.fork_fingerprints
        ):
            return None
        if snapshot is not self._active_snapshot and not agent.is_fork_usable(snapshot.fork_id):
            return None
        self._active_snapshot = snapshot
        return snapshot.fork_id

    def _restore_kernel(self, cells: Sequence[_ExecutedCell]) -> KernelClient:
        """Return a kernel that has run exactly `cells`, restarting and replaying as needed."""
        while True:
            if self._kernel is None or self._executed_cells != list(
                cells[: len(self._executed_cells)]
            ):
                self._start_kernel()
            assert self._kernel is not None
            if all(
                self._replay_cell(self._kernel, cell) for cell in cells[len(self._executed_cells) :]
            ):
                return self._kernel
            self._close_kernel()

    def _replay_cell(self, kernel: KernelClient, cell: _ExecutedCell) -> bool:
        """Rerun `cell`, and return whether the kernel survived. If not, shorten its source."""
        if self._remaining_replay_seconds <= 0:
            raise NotebookTimeoutError
        start_seconds = kernel.clock.elapsed_seconds
        timeout_seconds = min(
            REPLAY_TIMEOUT_FACTOR * cell.timeout_seconds, self._remaining_replay_seconds
        )
        output = kernel.run_cell(cell.source, timeout_seconds, cell.origin)
        self._remaining_replay_seconds -= kernel.clock.elapsed_seconds - start_seconds
        if output.failure_reason:
            cell.source = self._strip_failed_code(cell.source, output.completed_statement_count)
        else:
            self._executed_cells.append(cell)
        return not output.failure_reason

    def _strip_failed_code(self, source: str, completed_count: int) -> str:
        """Return the first `completed_count` statements of `source`, and its later definitions."""
        if not self._notebook.is_python:
            return ""
        statements = parsing.parse_statements(source)
        # If every statement completed before an exceeded limit was detected, drop the last one.
        failed_line = (
            statements[min(completed_count, len(statements) - 1)].lineno if statements else 0
        )
        completed = [
            statement for statement in statements if (statement.end_lineno or 0) < failed_line
        ]
        later_definitions = [
            statement
            for statement in parsing.find_definitions(source)
            if statement.lineno > failed_line
        ]
        return parsing.extract_source(source, [*completed, *later_definitions])

    def _start_kernel(self) -> None:
        self._close_kernel()
        settings = self._launcher.settings
        program = programs.find_notebook_program(self._notebook, settings)
        output_bytes = settings.output_kb * 1000
        collector = OutputCollector(
            output_bytes, settings.ignored_stderr_pattern, self._notebook.language
        )
        connection = self._launcher.start_kernel(program, self.initial_files, self._directory)
        self._kernel = KernelClient(connection, collector)
        if self._notebook.is_python:
            self._agent_client = AgentClient(self._kernel, output_bytes)

    def _get_agent(self) -> AgentClient:
        if self._agent_client is None:
            raise TypeError("Grader-side tests need a Python kernel.")
        return self._agent_client

    def _close_kernel(self) -> None:
        if self._kernel:
            self._kernel.close()
        self._kernel, self._agent_client, self._executed_cells = None, None, []
