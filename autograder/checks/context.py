"""The state that the checks of one grader-side test read, and to which they add their results."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from autograder.checks.errors import CheckFailure
from autograder.checks.proxies import is_proxy
from autograder.model.result import CheckResult, Counterexample

Function = Callable[..., Any]


@dataclass(frozen=True)
class StudentCode:
    """The source code that has run before a test."""

    #: Each cell's source, in order, and whether the student wrote it.
    cells: Sequence[tuple[str, bool]] = ()
    #: The text of the student's own modules, by name.
    modules: Mapping[str, str] = field(default_factory=dict)
    #: The top-level statements of each answer module, by its name, in the form of `cells`.
    answer_modules: Mapping[str, Sequence[tuple[str, bool]]] = field(default_factory=dict)


@dataclass(frozen=True)
class ReferenceHelper:
    """A reference function or class that can replace a student's."""

    function: Function
    #: Arguments that it is known to accept. Empty if the check does not call it with its cases.
    cases: Sequence[tuple[Any, ...]] = ()


@dataclass(frozen=True)
class ScriptOutput:
    """The result of running a counterexample's script in the student's notebook."""

    #: What it printed, followed by the exception that ended it, as `shorten_output` returns it.
    text: str
    #: The student's line that raised that exception.
    source_line: str = ""
    #: Whether a second run printed something else.
    is_nondeterministic: bool = False


class CounterexampleKernel(Protocol):
    """A kernel that has seen no hidden input, in its state at one grader-side test.

    Every call starts from that same state.
    """

    @property
    def answer_name(self) -> str: ...

    @property
    def import_statement(self) -> str:
        """The statement that makes `answer_name` available; empty if the notebook defines it."""

    @property
    def public_words(self) -> frozenset[str]:
        """The words of the released notebook, in lower case."""

    def use_answer[T](self, use: Callable[[Any], T | None]) -> T | None:
        """Return `use(answer)`, or None if the answer is not available."""

    def run_script(self, source: str) -> ScriptOutput | None:
        """Run `source` as a cell. Return None if the kernel failed."""


@dataclass(frozen=True)
class CounterexampleRequest:
    """A deferred search for the counterexample of a failed check."""

    #: The index of the check in `CheckContext.results`.
    result_index: int
    #: The answer's name in the hidden region.
    answer_name: str
    find_counterexample: Callable[[CounterexampleKernel], Counterexample | None]


@dataclass
class CheckContext:
    """The state of one grader-side test on one submission. A `with` block makes it current."""

    seed: int
    reference_directory: Path
    #: The known mistakes matched so far in this notebook, by the name of their reference function.
    matched_mistakes: dict[str, Function]
    #: The code that ran before this test, for `check_source`.
    code: StudentCode = field(default_factory=StudentCode)
    results: list[CheckResult] = field(default_factory=list)
    #: The reference function or key that each check compared against.
    oracles: list[Any] = field(default_factory=list)
    #: The hidden region's globals.
    namespace: dict[str, Any] = field(default_factory=dict)
    #: The failed helpers that the answer calls, as the reference names them.
    failed_helper_names: Collection[str] = ()
    #: If failed helpers are replaced: `code` with the solutions for those helpers.
    solution_code: StudentCode | None = None
    #: Whether a known mistake of an earlier answer is accepted where this one repeats it.
    should_accept_repeats: bool = True
    #: The reference's replacement for each name that was checked against one.
    helpers: dict[str, ReferenceHelper] = field(default_factory=dict)
    counterexample_requests: list[CounterexampleRequest] = field(default_factory=list)
    #: Whether some check has passed, other than on an edge case.
    has_passed_check: bool = False
    #: Returns the solution's value of a name. None unless some `check` here has no `against`.
    load_solution: Callable[[str], Any] | None = None
    #: Whether the hidden region has called `get_variant`.
    uses_variant: bool = False
    #: The tensor and data-frame libraries that the assignment imports, and so the grader may too.
    libraries: frozenset[str] = frozenset()
    #: The cells and files that students are given. A label that occurs in one is not secret.
    released_texts: Sequence[bytes] = ()

    def __enter__(self) -> None:
        CONTEXT.set(self)

    def __exit__(self, *_: object) -> None:
        CONTEXT.set(None)


#: The current context. It is None in the author's own kernel.
CONTEXT: ContextVar[CheckContext | None] = ContextVar("check context", default=None)


def get_seed() -> int:
    """Return the seed of the hidden cases, or 0 outside grading."""
    context = CONTEXT.get()
    return context.seed if context else 0


def record_mistake(reference: Function, mistake: Function) -> None:
    """Record for later tests that the answer for `reference` behaves like `mistake`."""
    if context := CONTEXT.get():
        context.matched_mistakes[reference.__name__] = mistake


def list_repeatable_mistakes(reference: Function) -> tuple[tuple[str, Function], ...]:
    """Return the (name, mistake) of each earlier answer that this answer may repeat inline.

    A mistake in `reference` itself is excluded. So is one in a helper that the answer calls, since
    it could mask the answer's own mistake.
    """
    context = CONTEXT.get()
    if context is None:
        return ()
    others = context.matched_mistakes.keys() - {reference.__name__, *context.failed_helper_names}
    return tuple((name, context.matched_mistakes[name]) for name in sorted(others))


def should_accept_repeats() -> bool:
    """Return whether repeating an earlier known mistake passes. It never does outside grading."""
    context = CONTEXT.get()
    return context is not None and context.should_accept_repeats


def has_passed_check() -> bool:
    """Return whether an earlier check of the current test has passed on typical input."""
    context = CONTEXT.get()
    return context is not None and context.has_passed_check


def request_counterexample(
    answer: Any,
    result_offset: int,
    find_counterexample: Callable[[CounterexampleKernel], Counterexample | None],
) -> None:
    """Schedule `find_counterexample` for a result that `report_results` is about to add.

    `result_offset` is the index of that result among those of its check.
    """
    context = CONTEXT.get()
    if context and is_proxy(answer) and (name := _find_answer_name(answer, context)):
        context.counterexample_requests.append(
            CounterexampleRequest(len(context.results) + result_offset, name, find_counterexample)
        )


def _find_answer_name(answer: Any, context: CheckContext) -> str | None:
    return next((name for name, value in context.namespace.items() if value is answer), None)


def report_results(
    oracle: Any,
    results: Sequence[CheckResult],
    *,
    answer: Any = None,
    cases: Sequence[tuple[Any, ...]] = (),
    has_passed: bool | None = None,
) -> None:
    """Add a check's `results` to the context. Outside grading, raise `CheckFailure` if any failed.

    `oracle` is the reference function, key or rules that the check used. Pass `answer` if `oracle`
    may replace it as a helper, and `cases` with arguments that `oracle` accepts. `has_passed`
    overrides whether the check counts as passed, which by default it does if any result passed.
    """
    if context := CONTEXT.get():
        context.results.extend(results)
        context.oracles.append(oracle)
        context.has_passed_check |= (
            any(result.passed for result in results) if has_passed is None else has_passed
        )
        name = _find_answer_name(answer, context) if oracle and answer is not None else None
        if name and (cases or name not in context.helpers):
            context.helpers[name] = ReferenceHelper(oracle, cases)
    elif failed_results := [result for result in results if not result.passed]:
        diagnostics = dict.fromkeys(
            diagnostic for result in failed_results for diagnostic in result.diagnostics
        )
        staff_diagnostics = [
            diagnostic for result in failed_results for diagnostic in result.staff_diagnostics
        ]
        raise CheckFailure(*diagnostics, staff_diagnostics=tuple(staff_diagnostics))
