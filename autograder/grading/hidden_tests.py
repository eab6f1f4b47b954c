"""Run the hidden region of a grader-side test in this process, against proxies into the kernel."""

import ast
import builtins
import contextlib
import linecache
import re
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from types import CodeType
from typing import Any

from autograder.analysis import parsing
from autograder.checks.context import CheckContext, CounterexampleRequest
from autograder.checks.errors import MACHINE_ERRORS, CheckAborted, CheckError
from autograder.checks.invocation import MissingAnswer, use_library_seed
from autograder.checks.proxies import HIDDEN_REGION_MODULE, create_proxy, get_proxy_target, is_proxy
from autograder.errors import UserError
from autograder.execution.errors import KernelFailure
from autograder.execution.rpc import IN_KERNEL, RpcConnection
from autograder.execution.session import KernelSnapshot, Session
from autograder.grading.helper_proxies import HelperSubstitution
from autograder.grading.remote import RemoteKernel
from autograder.grading.solution_reference import compares_with_solution, find_solution_names
from autograder.model.diagnostics import (
    Diagnostic,
    DiagnosticCode,
    MissingDependency,
    make_kernel_failure_diagnostic,
    make_text_diagnostic,
)
from autograder.model.digest import compute_digest
from autograder.model.result import CheckResult
from autograder.model.source import SourceCell
from autograder.model.types import Files
from autograder.resource_limits import limit_memory

_REVIEW_CODES = (DiagnosticCode.CHECK_ERROR, DiagnosticCode.CANNOT_SUBSTITUTE)
#: The start of the filename under which a hidden region is compiled.
HIDDEN_REGION_PREFIX = "<hidden test"
_ASSERTION = re.compile(r"^[^#\n]*(assert|raise |raises\(|require\()", re.MULTILINE)
#: A call of the reference's helper is a round trip to the grader. After this many, the round trips
#: may be why a limit was exceeded.
_MANY_HELPER_CALLS = 1000


@dataclass(frozen=True)
class HiddenTestResult:
    """The result of a hidden region: its checks' results, or the reason why it was aborted."""

    checks: tuple[CheckResult, ...] = ()
    abort_diagnostics: tuple[Diagnostic, ...] = ()
    #: Staff only.
    staff_diagnostics: tuple[Diagnostic, ...] = ()
    #: What the grading machine lacked, if a call raised for that reason.
    missing_dependency: MissingDependency | None = None
    #: The counterexample searches for the failed checks.
    searches: tuple[CounterexampleRequest, ...] = ()
    #: The reference helpers that replaced the student's, if any did.
    substitution: HelperSubstitution | None = None

    @property
    def score_fraction(self) -> float | None:
        """The passed checks' fraction of the total weight. None if the test needs review."""
        if self.abort_diagnostics:
            return None if self.abort_diagnostics[0].code in _REVIEW_CODES else 0.0
        if not self.checks:  # the region has only assertions, and all of them passed
            return 1.0
        earned = sum(check.weight for check in self.checks if check.passed)
        return float(earned / sum(check.weight for check in self.checks))

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """Every diagnostic for the student, without duplicates."""
        checked = [check for check in self.checks if not check.is_skipped]
        diagnostics = [
            *self.abort_diagnostics,
            *(diagnostic for check in checked for diagnostic in check.diagnostics),
        ]
        if self.substitution:
            names = sorted(self.substitution.helpers)
            diagnostics.append(Diagnostic(DiagnosticCode.HELPERS_REPLACED, {"names": names}))
        return tuple(dict.fromkeys(diagnostics))


class _TestInterruptedError(Exception):
    """The kernel failed during a test. `result` holds the checks that had finished by then."""

    def __init__(self, diagnostic: Diagnostic, result: HiddenTestResult) -> None:
        self.diagnostic, self.result = diagnostic, result


class HiddenTest:
    """A grader-side test with a snapshot of the kernel at its cell, so that it can run later."""

    def __init__(
        self, cell: SourceCell, imports: dict[str, str], session: Session, timeout_seconds: float
    ) -> None:
        """Snapshot the names that `cell` reads from the current state of `session`.

        `imports` has the statement behind each name that the instructor's cells import. The region
        gets those from the grader's own libraries, which the student cannot alter.
        """
        self._cell, self._session, self._timeout_seconds = cell, session, timeout_seconds
        self._imports = [imports[name] for name in find_notebook_names(cell) & imports.keys()]
        self._names = find_student_names(cell, imports)
        self._kernel_modules = _find_kernel_modules(cell, session.initial_files)
        self._failure: Diagnostic | None = None
        try:
            self._snapshot, self._values = session.capture_variables(
                self._names - cell.module_imports.keys(), timeout_seconds
            )
            if self._needs_kernel:
                session.retain_snapshot(self._snapshot)
        except KernelFailure as failure:
            self._snapshot, self._values = KernelSnapshot(()), {}
            self._failure = make_kernel_failure_diagnostic(failure.reason)

    @property
    def _needs_kernel(self) -> bool:
        has_objects = any(value is IN_KERNEL for value in self._values.values())
        return has_objects or bool(self._kernel_modules or self._cell.module_imports)

    def run(self, context: CheckContext) -> HiddenTestResult:
        """Run the hidden region against the student's own code."""
        if self._failure or not self._needs_kernel:
            return self._run_region(context, None, self._values)
        try:
            result = self._run_connected(
                lambda remote: self._run_region(context, remote, self._values), context.libraries
            )
        except _TestInterruptedError as error:
            self._failure = error.diagnostic  # so that a later run does not wait for it again
            return error.result
        assert result is not None
        return result

    def run_substituted(
        self, substitution: HelperSubstitution, context: CheckContext, visible_source: str
    ) -> HiddenTestResult | None:
        """Run the hidden region with the reference's helpers from `substitution`.

        `visible_source` is run first, unless it is empty. Return None if it fails.
        """
        helper_call_count = 0

        def run_with_helpers(remote: RemoteKernel) -> HiddenTestResult | None:
            nonlocal helper_call_count
            # The student chooses what the reference's helpers are called with.
            try:
                with limit_memory():
                    substitution.apply(remote)
                    if (
                        visible_source
                        and remote.request("", "rerun_cell", visible_source) is not True
                    ):
                        return None
                    names = [
                        name for name in self._names if remote.request(name, "exists", name) is True
                    ]
                    return self._run_region(context, remote, dict.fromkeys(names, IN_KERNEL))
            except (CheckAborted, CheckError) as error:
                return _make_review_result(make_text_diagnostic(str(error)))
            finally:
                helper_call_count = remote.helper_call_count

        try:
            result = self._run_connected(run_with_helpers, context.libraries)
        except _TestInterruptedError as error:
            result = error.result
            if helper_call_count >= _MANY_HELPER_CALLS:
                result = _make_review_result(Diagnostic(DiagnosticCode.HELPER_PROXY_TOO_SLOW))
        if result is None:
            return None
        if result.score_fraction is None or (substitution.is_partial and result.score_fraction < 1):
            diagnostic = Diagnostic(
                DiagnosticCode.CANNOT_SUBSTITUTE, {"names": sorted(substitution.helpers)}
            )
            return HiddenTestResult(
                abort_diagnostics=(diagnostic,), staff_diagnostics=result.staff_diagnostics
            )
        return replace(result, substitution=substitution)

    def _run_connected(
        self, run_test: Callable[[RemoteKernel], HiddenTestResult | None], libraries: frozenset[str]
    ) -> HiddenTestResult | None:
        """Return `run_test(remote)`, where `remote` is connected to the test's snapshot.

        A failed test needs review instead if the student's code misused a proxy from the grader.
        Raises `_TestInterruptedError` if the kernel fails.
        """
        result: HiddenTestResult | None = None

        def use_connection(connection: RpcConnection) -> None:
            nonlocal result
            statements = parsing.parse_statements(self._cell.hidden_source)
            is_seeded = any("random.seed(" in ast.unparse(statement) for statement in statements)
            remote = RemoteKernel(
                connection, self._timeout_seconds, shares_randomness=is_seeded, libraries=libraries
            )
            result = run_test(remote)
            if result is not None:
                result = replace(result, missing_dependency=remote.missing_dependency)
            has_failed = result is None or result.score_fraction not in (1, None)
            with contextlib.suppress(CheckAborted):  # raised if the kernel has failed
                if has_failed and remote.has_proxy_failed():
                    reason = Diagnostic(DiagnosticCode.HELPER_PROXY_UNSUPPORTED)
                    result = _make_review_result(reason)
            if remote.failure:
                raise remote.failure

        try:
            self._session.run_rpc(self._snapshot, self._timeout_seconds, use_connection)
        except KernelFailure as failure:
            diagnostic = make_kernel_failure_diagnostic(failure.reason)
            if result is None or not result.checks:
                result = HiddenTestResult(abort_diagnostics=(diagnostic,))
            raise _TestInterruptedError(diagnostic, result) from None
        return result

    def _run_region(
        self, initial_context: CheckContext, remote: RemoteKernel | None, values: Mapping[str, Any]
    ) -> HiddenTestResult:
        """Execute the hidden region on the notebook's `values`. An error becomes a result."""
        # The caller may run the region again with the same context.
        context = replace(initial_context, results=[], counterexample_requests=[])
        missing: list[Diagnostic] = []
        try:
            namespace = {name: self._resolve_name(name, remote, values) for name in self._names}
            context.namespace = namespace
            rebound_names = parsing.find_defined_names(self._cell.hidden_source)
            inputs = [namespace[name] for name in sorted(namespace.keys() - rebound_names)]
            missing = [value.diagnostic for value in inputs if type(value) is MissingAnswer]
            missing += [Diagnostic(DiagnosticCode.UNANSWERED) for value in inputs if value is None]
            namespace |= _load_solution_names(self._cell, context)
            namespace["__name__"] = HIDDEN_REGION_MODULE
            namespace["__builtins__"] = vars(builtins) | {
                "__import__": _make_importer(remote, self._kernel_modules)
            }
            with context, use_library_seed(self._cell.name, context.seed):
                for source in (*self._imports, self._cell.hidden_source):
                    exec(_compile_region(source), namespace)
            if not context.results and not _ASSERTION.search(self._cell.hidden_source):
                raise CheckError("The hidden region checks nothing. Add a check or an assertion.")
        except CheckAborted as abort:
            return HiddenTestResult(
                abort_diagnostics=abort.diagnostics, staff_diagnostics=abort.staff_diagnostics
            )
        except CheckError as error:
            return _make_review_result(make_text_diagnostic(str(error)))
        except UserError as error:
            raise UserError(f"{self._cell.location}: {error}") from error
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # `pytest.raises` fails with a non-`Exception` class
            trace = make_text_diagnostic("".join(traceback.format_exception(error)[-3:]))
            diagnostics = _diagnose_error(error, missing, remote)
            return HiddenTestResult(abort_diagnostics=diagnostics, staff_diagnostics=(trace,))
        return HiddenTestResult(
            checks=tuple(context.results), searches=tuple(context.counterexample_requests)
        )

    def _resolve_name(
        self, name: str, remote: RemoteKernel | None, values: Mapping[str, Any]
    ) -> Any:
        """Return what the region sees as `name`: a copied value, a proxy, or a missing answer."""
        if (module_name := self._cell.module_imports.get(name)) and remote:
            module = remote.request(module_name, "import", module_name, None, None, [name])
            with contextlib.suppress(AttributeError):
                return _rename_proxy(remote.request(name, "getattr", module, name), name)
        elif values.get(name, IN_KERNEL) is not IN_KERNEL:
            return values[name]
        elif name in values and remote:
            value = remote.request(name, "name", name)
            return _rename_proxy(value, name) if compares_with_solution(self._cell) else value
        return MissingAnswer(
            self._failure or Diagnostic(DiagnosticCode.NOT_DEFINED, {"name": name})
        )


def _rename_proxy(value: Any, name: str) -> Any:
    """Return a new proxy called `name` if `value` is a proxy, and otherwise `value`.

    A check identifies its answer by the proxy, so after `g = f` the two names must not share one.
    """
    if not is_proxy(value):
        return value
    return create_proxy(replace(get_proxy_target(value), name=name), callable(value))


def _load_solution_names(cell: SourceCell, context: CheckContext) -> dict[str, Any]:
    """Return the solution's value of each name that `find_solution_names` finds in `cell`."""
    load = context.load_solution
    return {name: load(name) for name in sorted(find_solution_names(cell))} if load else {}


def find_notebook_names(cell: SourceCell) -> frozenset[str]:
    """Return the names that the hidden region of `cell` reads from the notebook.

    Built-ins are left out, unless the exercise is named after one, as `sum` is in `sum-hidden`.
    """
    builtin_names = vars(builtins).keys() - {cell.name.removesuffix("-hidden")}
    return parsing.find_used_names(cell.hidden_source) - builtin_names - find_solution_names(cell)


def run_without_answers(
    cell: SourceCell, context: CheckContext, imports: Mapping[str, str] = frozendict()
) -> CheckContext:
    """Run the hidden region of `cell` with every answer missing, and return `context`.

    This records in `context` what the region's checks compare against. `imports` is as for
    `HiddenTest`.
    """
    names = find_notebook_names(cell)
    context.namespace = {
        name: MissingAnswer(Diagnostic(DiagnosticCode.UNANSWERED)) for name in names
    }
    with contextlib.suppress(CheckError):
        context.namespace |= _load_solution_names(cell, context)
    context.namespace["__name__"] = HIDDEN_REGION_MODULE
    sources = [imports[name] for name in names & imports.keys()]
    sources += map(ast.unparse, parsing.parse_statements(cell.hidden_source))
    for source in sources:  # any of them may fail
        with contextlib.suppress(BaseException), context:
            exec(_compile_region(source), context.namespace)
    return context


def find_student_names(cell: SourceCell, imports: Mapping[str, str]) -> frozenset[str]:
    """Return the notebook names that `cell` reads, except the libraries in `imports`."""
    return find_notebook_names(cell) - imports.keys()


def find_import_statement(cell: SourceCell, name: str, files: Files) -> str:
    """Return the statement by which `cell` imports `name` from a student's module, or ""."""
    if name in cell.module_imports:
        return f"from {cell.module_imports[name]} import {name}"
    modules = _find_kernel_modules(cell, files)
    for statement in parsing.parse_statements(cell.hidden_source):
        is_kernel_import = isinstance(statement, ast.ImportFrom) and statement.module in modules
        if is_kernel_import and name in parsing.find_bound_names(statement):
            return ast.unparse(statement)
    return ""


def _make_review_result(reason: Diagnostic) -> HiddenTestResult:
    """Return a result that needs review, with `reason` for staff."""
    return HiddenTestResult(
        abort_diagnostics=(Diagnostic(DiagnosticCode.CHECK_ERROR),), staff_diagnostics=(reason,)
    )


def _find_kernel_modules(cell: SourceCell, files: Files) -> set[str]:
    """Return the modules that the region of `cell` must import from the kernel, not the grader.

    They are pyplot, which has the student's figures, and the modules among `files`.
    """
    local_modules = {
        name.partition("/")[0].removesuffix(".py") for name in files if name.endswith(".py")
    }
    return {
        module
        for module in parsing.find_imported_modules(cell.hidden_source)
        if module == "matplotlib.pyplot"
        or module.partition(".")[0] in local_modules - {"autograder"}
    }


def _make_importer(remote: RemoteKernel | None, kernel_modules: set[str]) -> Any:
    """Return an `__import__` that gives a proxy for each of `kernel_modules`."""

    def import_module(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        attributes = list(fromlist or ())
        submodules = [f"{name}.{attribute}" for attribute in attributes]
        if not remote or kernel_modules.isdisjoint([name, *submodules]):
            return __import__(name, globals, locals, attributes, level)
        return remote.request(name, "import", name, None, None, attributes)

    return import_module


def _diagnose_error(
    error: BaseException, missing: Sequence[Diagnostic], remote: RemoteKernel | None
) -> tuple[Diagnostic, ...]:
    """Return why the region raised `error`. As in an ordinary test, that fails the answer.

    The test needs review instead if the error comes from the kit, the machine or a proxy. `missing`
    has a diagnostic for each name that the student left undefined or None.
    """
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)][1:]
    modules = [str(frame.f_globals.get("__name__")) for frame in frames]
    is_in_kit = not frames or any(module.startswith("autograder") for module in modules)
    if is_in_kit or isinstance(error, MACHINE_ERRORS):
        return (Diagnostic(DiagnosticCode.CHECK_ERROR),)
    if missing:
        return (missing[0],)
    if remote and remote.is_proxy_error(error):
        return (Diagnostic(DiagnosticCode.CHECK_ERROR),)
    return (Diagnostic(DiagnosticCode.HIDDEN_ASSERT_FAILED),)


@lru_cache(maxsize=256)
def _compile_region(source: str) -> CodeType:
    """Compile `source` under a name of its own, with which `inspect` can find its functions."""
    filename = f"{HIDDEN_REGION_PREFIX} {compute_digest({}, source)[:12]}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    return compile(source, filename, "exec", optimize=0)
