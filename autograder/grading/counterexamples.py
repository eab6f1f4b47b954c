"""Find a counterexample for each failed check, in a second kernel.

The first kernel has seen hidden inputs, and an answer could repeat them in its results or its
exceptions. The second runs the same cells, except for the hidden tests.
"""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from autograder.checks.context import ScriptOutput
from autograder.checks.counterexamples.inputs import split_words
from autograder.checks.counterexamples.script import shorten_output
from autograder.checks.errors import CheckAborted, CheckError
from autograder.execution.errors import ExternalKillError, KernelFailure, NotebookTimeoutError
from autograder.execution.rpc import RpcConnection
from autograder.execution.session import Session
from autograder.grading.helper_proxies import HelperSubstitution
from autograder.grading.hidden_tests import HiddenTestResult, find_import_statement
from autograder.grading.optional_libraries import find_requested_libraries
from autograder.grading.plan import PlanStep
from autograder.grading.remote import RemoteKernel
from autograder.grading.runner import CellRun
from autograder.logs import log
from autograder.model.diagnostics import (
    Diagnostic,
    DiagnosticCode,
    FailureReason,
    make_kernel_failure_diagnostic,
)
from autograder.model.kernel_settings import CellOrigin
from autograder.model.result import Counterexample
from autograder.model.source import SourceNotebook
from autograder.model.spec import GradingSpec
from autograder.resource_limits import limit_memory

#: For one call on a small input.
_CALL_TIMEOUT_SECONDS = 1.0
#: For all the calls in one search.
_SEARCH_TIMEOUT_SECONDS = 10.0


def add_counterexamples(
    spec: GradingSpec,
    notebook: SourceNotebook,
    session: Session,
    steps: Sequence[PlanStep],
    runs: Sequence[CellRun],
) -> list[CellRun]:
    """Return `runs` with counterexamples added. If no check failed, `session` starts no kernel."""
    updated_runs = list(runs)
    with (
        contextlib.suppress(NotebookTimeoutError, ExternalKillError),
        contextlib.chdir(spec.support_directory),
    ):
        for index, (step, run) in enumerate(zip(steps, runs, strict=True)):
            if step.code and run.output and step.origin is not CellOrigin.HIDDEN_TEST:
                session.append_cell(step.code, step.timeout_seconds, step.origin, run.output)
            if run.hidden_result and not _is_unanswered(run.hidden_result):
                result = _add_test_counterexamples(spec, notebook, session, step, run.hidden_result)
                updated_runs[index] = replace(run, hidden_result=result)
    return updated_runs


def _is_unanswered(result: HiddenTestResult) -> bool:
    return not result.score_fraction and any(
        diagnostic.code is DiagnosticCode.NOT_IMPLEMENTED for diagnostic in result.diagnostics
    )


def _add_test_counterexamples(
    spec: GradingSpec,
    notebook: SourceNotebook,
    session: Session,
    step: PlanStep,
    result: HiddenTestResult,
) -> HiddenTestResult:
    """Return `result` with counterexamples, leaving out any that repeats an earlier check's."""
    assert step.repaired.test is not None
    checks = list(result.checks)
    for search in result.searches:
        kernel = _SessionKernel(
            session,
            result.substitution,
            search.answer_name,
            find_import_statement(step.repaired.test, search.answer_name, session.initial_files),
            _collect_public_words(notebook),
            find_requested_libraries(spec),
        )
        try:
            counterexample = search.find_counterexample(kernel)
        except NotebookTimeoutError, ExternalKillError:
            raise
        except (CheckAborted, CheckError, Exception) as error:  # this must not affect the score
            log.warning(
                "No counterexample could be found for %s: %.200r", search.answer_name, error
            )
            continue
        if counterexample is None:
            continue
        if not any(
            check.counterexample and check.counterexample.actual == counterexample.actual
            for check in checks
        ):
            annotated = _add_caveats(counterexample, result.substitution)
            checks[search.result_index] = replace(
                checks[search.result_index], counterexample=annotated
            )
        if counterexample.pattern and counterexample.pattern.code is DiagnosticCode.KERNEL_FAILURE:
            break
    return replace(result, checks=tuple(checks))


def _add_caveats(
    counterexample: Counterexample, substitution: HelperSubstitution | None
) -> Counterexample:
    """Add to `counterexample` how it was run differently from how the student will run it."""
    if counterexample.pattern == make_kernel_failure_diagnostic(FailureReason.TIMEOUT):
        timeout_diagnostic = Diagnostic(
            DiagnosticCode.EXAMPLE_TIMED_OUT, {"seconds": _CALL_TIMEOUT_SECONDS}
        )
        counterexample = replace(counterexample, pattern=timeout_diagnostic)
    if substitution:
        caveat = Diagnostic(
            DiagnosticCode.EXAMPLE_USES_REFERENCE_HELPERS, {"names": sorted(substitution.helpers)}
        )
        counterexample = replace(counterexample, caveats=(*counterexample.caveats, caveat))
    return counterexample


@lru_cache(maxsize=16)
def _collect_public_words(notebook: SourceNotebook) -> frozenset[str]:
    return frozenset(word for cell in notebook.cells for word in split_words(cell.released_source))


@dataclass(frozen=True)
class _SessionKernel:
    """A `CounterexampleKernel` for the current state of `session`."""

    session: Session
    substitution: HelperSubstitution | None
    answer_name: str
    import_statement: str
    public_words: frozenset[str]
    libraries: frozenset[str]

    def use_answer[T](self, use: Callable[[Any], T | None]) -> T | None:
        def fetch_and_use(remote: RemoteKernel) -> T | None:
            if self.import_statement:
                remote.request("", "rerun_cell", self.import_statement)
            return use(remote.request(self.answer_name, "name", self.answer_name))

        return self._connect(fetch_and_use)

    def run_script(self, source: str) -> ScriptOutput | None:
        def run_once(remote: RemoteKernel) -> ScriptOutput | None:
            match remote.request("", "run_example", source):
                case [str(printed), str(exception), str(line)]:
                    return ScriptOutput(shorten_output(printed + exception), line[:200])
            return None

        def run_twice(remote: RemoteKernel) -> ScriptOutput | None:
            output = run_once(remote)
            return output and replace(output, is_nondeterministic=run_once(remote) != output)

        return self._connect(run_twice)

    def _connect[T](self, use: Callable[[RemoteKernel], T | None]) -> T | None:
        """Return `use(remote)`, even if the kernel failed in it; None if it could not finish."""
        result = None

        def use_connection(connection: RpcConnection) -> None:
            nonlocal result
            remote = RemoteKernel(
                connection, _CALL_TIMEOUT_SECONDS, shares_randomness=False, libraries=self.libraries
            )
            with contextlib.suppress(CheckAborted, CheckError), limit_memory():
                if self.substitution:
                    self.substitution.apply(remote)
                result = use(remote)
            if remote.failure:
                raise remote.failure

        with contextlib.suppress(KernelFailure):
            self.session.run_isolated_rpc(
                _CALL_TIMEOUT_SECONDS, use_connection, _SEARCH_TIMEOUT_SECONDS
            )
        return result
