"""Find the counterexample for a failed check, and capture its output in the student's notebook.

The search calls the answer many times, which may change the notebook's state. Each counterexample
is therefore confirmed, and its output captured, from the unchanged state.
"""

import itertools
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from autograder.checks.comparison import align_values, have_different_shapes, list_shapes
from autograder.checks.context import CounterexampleKernel, Function
from autograder.checks.counterexamples import candidates
from autograder.checks.counterexamples.candidates import CandidateInput
from autograder.checks.counterexamples.patterns import confirm_pattern, detect_pattern
from autograder.checks.counterexamples.script import shorten_output
from autograder.checks.errors import CheckAborted, CheckFailure, StudentCodeError
from autograder.checks.frame_feedback import diagnose_labels
from autograder.checks.frames import is_frame_or_series
from autograder.checks.invariances import NamedComparison, allows_many_results
from autograder.checks.invocation import CallOutcome, CaseGenerator, FunctionCheck, Property
from autograder.checks.rounding import Rounding
from autograder.model.diagnostics import Diagnostic, DiagnosticCode
from autograder.model.result import Counterexample
from autograder.reporting.messages.formatting import format_message

#: A pattern is derived from the example, and from this many other inputs.
_PATTERN_SAMPLE_COUNT = 5
#: How many findings may fail their confirmation before the search ends.
_MAX_FINDINGS = 3
#: How many inputs near a discontinuity may fail before the first of them is shown after all.
_MAX_FRAGILE_FINDINGS = 30
_ITERATOR_OUTPUT = re.compile(r"<(generator|map|zip|filter) object")
#: PyTorch prints a tensor's last operation, which differs between right answers.
_GRAD_FUNCTION = re.compile(r",\s+grad_fn=<\w+>")


@dataclass(frozen=True)
class _Finding:
    """An input on which the answer failed during the search."""

    candidate: CandidateInput
    #: Takes a candidate and the answer's outcome on it, and returns whether that shows the failure.
    shows_failure: Callable[[CandidateInput, CallOutcome], bool]
    pattern: Diagnostic | None = None
    #: The index of the argument that the call changes, if that is the failure.
    mutated_index: int | None = None


#: Takes the answer and the candidates to skip.
type _FindFailure = Callable[[Any, Collection[CandidateInput]], _Finding | None]


@dataclass(frozen=True)
class CounterexampleSearch:
    """The search for the shortest input on which an answer fails as it did on a hidden group."""

    check: FunctionCheck
    seed: int
    #: The outcomes of the answer and of the reference on each hidden group.
    hidden_actual: Sequence[CallOutcome]
    hidden_expected: Sequence[CallOutcome]
    #: The indices of the failed groups. The index after the last group means mutated arguments.
    failed_indices: Sequence[int]
    rounding: Rounding | None

    def find_counterexample(self, kernel: CounterexampleKernel) -> Counterexample | None:
        """Search in `kernel`, and return a confirmed counterexample or None."""
        return _find_confirmed_counterexample(kernel, partial(self._find_failure, kernel))

    def _find_failure(
        self, kernel: CounterexampleKernel, answer: Any, skipped: Collection[CandidateInput]
    ) -> _Finding | None:
        """Prefer an input that survives a perturbation, unless only an edge case has failed."""
        fragile: list[_Finding] = []
        for finding in self._generate_findings(kernel, answer, skipped):
            if self.failed_indices[0] > 0 or self._is_robust(finding, answer):
                return self._add_pattern(finding, kernel, answer)
            fragile.append(finding)
            if len(fragile) == _MAX_FRAGILE_FINDINGS:
                break
        return fragile[0] if fragile else None

    def _generate_findings(
        self, kernel: CounterexampleKernel, answer: Any, skipped: Collection[CandidateInput]
    ) -> Iterator[_Finding]:
        """Yield each candidate outside `skipped` that `answer` fails, until the kernel fails."""
        for draws, index in itertools.product(candidates.SEARCH_ROUNDS, self.failed_indices):
            is_mutation = index == len(self.hidden_actual)
            if is_mutation:
                index = next(
                    index
                    for index, outcome in enumerate(self.hidden_actual)
                    if outcome.mutated_arguments
                )
            shows_failure = _has_mutated_input if is_mutation else partial(self._is_wrong, index)
            candidate_inputs = self._list_candidates(kernel, index, draws)
            for candidate, actual in _try_candidates(candidate_inputs, answer, skipped):
                if shows_failure(candidate, actual) and (is_mutation or candidate.is_unambiguous):
                    mutated_index = actual.mutated_arguments[0][0] if is_mutation else None
                    if _is_presentable(candidate, actual, mutated_index):
                        yield _Finding(candidate, shows_failure, mutated_index=mutated_index)
                if _has_kernel_failed(actual):
                    return

    def _list_candidates(
        self, kernel: CounterexampleKernel, index: int, draws: range
    ) -> list[CandidateInput]:
        return candidates.list_group_candidates(
            self.check, self.seed, index, draws, kernel.public_words
        )

    def _is_wrong(self, group_index: int, candidate: CandidateInput, actual: CallOutcome) -> bool:
        """Return whether `actual` is wrong, or raises as the answer did on the hidden group."""
        if actual.error:
            return _has_same_error(actual, self.hidden_actual[group_index].error)
        assert candidate.expected
        try:
            [error] = self.check.measure_errors(actual, candidate.expected, self.rounding)
            return error > 1 and not self.check.is_undecided(actual, candidate.expected, 0)
        except CheckFailure:
            return True

    def _is_robust(self, finding: _Finding, answer: Any) -> bool:
        """Return whether `answer` also fails on perturbed copies of the finding's input."""
        if finding.mutated_index is not None or self.hidden_actual[0].error:
            return True
        neighbours = finding.candidate.neighbours
        return neighbours is not None and all(
            finding.shows_failure(neighbour, self.check.run_cases(answer, [neighbour.case]))
            for neighbour in neighbours
        )

    def _add_pattern(
        self, finding: _Finding, kernel: CounterexampleKernel, answer: Any
    ) -> _Finding:
        """Derive a pattern from public inputs, and keep it only if every hidden case shows it."""
        if finding.mutated_index is not None or any(actual.error for actual in self.hidden_actual):
            return finding
        if allows_many_results(self.check.tolerance.compare):
            return replace(finding, pattern=Diagnostic(DiagnosticCode.EXPECTED_NOT_UNIQUE))
        hidden_pairs = [
            pair
            for actual, expected in zip(self.hidden_actual, self.hidden_expected, strict=True)
            for pair in zip(actual.results, expected.results, strict=True)
        ]
        # A pattern pairs entries by position, and the rows of frames need not correspond that way.
        if is_frame_or_series(hidden_pairs[0][1]) and not _has_same_layout(hidden_pairs):
            return finding
        if not detect_pattern(hidden_pairs):
            return finding
        candidate_inputs = [
            candidate
            for draws in candidates.SEARCH_ROUNDS[:2]
            for candidate in self._list_candidates(kernel, self.failed_indices[0], draws)
        ]
        samples = [
            finding.candidate,
            *candidate_inputs[:: max(1, len(candidate_inputs) // _PATTERN_SAMPLE_COUNT)],
        ]
        public_pairs = [
            (actual.results[0], candidate.expected.results[0])
            for candidate, actual in _try_candidates(samples, answer, ())
            if candidate.expected and not actual.error
        ]
        return replace(finding, pattern=confirm_pattern(public_pairs, hidden_pairs))


def find_property_counterexample(
    holds: Property,
    like: Function | None,
    examples: CaseGenerator | None,
    seed: int,
    failure: CheckAborted,
    kernel: CounterexampleKernel,
) -> Counterexample | None:
    """Find an input on which the answer raises, or returns another type or shape than `like`.

    Where many results are right, other values prove nothing. With no `like`, the example shows
    only the answer's result, which `holds` could not use.
    """
    hidden_error = None if isinstance(failure, CheckFailure) else failure
    is_unusable = failure.diagnostics[0].code is DiagnosticCode.RESULT_NOT_USABLE

    def shows_failure(candidate: CandidateInput, actual: CallOutcome) -> bool:
        if actual.error:
            return _has_same_error(actual, hidden_error)
        assert candidate.expected
        result, expected = actual.results[0], candidate.expected.results[0]
        if like is None or result is None:
            return expected is not None
        expected_shapes = list_shapes(expected)
        is_comparable = is_unusable or None not in expected_shapes
        return is_comparable and have_different_shapes(result, expected)

    def find_failure(answer: Any, skipped: Collection[CandidateInput]) -> _Finding | None:
        candidate_inputs = candidates.list_property_candidates(
            holds, like or _return_unknown, examples, seed, kernel.public_words
        )
        for candidate, actual in _try_candidates(candidate_inputs, answer, skipped):
            if shows_failure(candidate, actual) and _is_presentable(candidate, actual):
                return _Finding(
                    candidate,
                    shows_failure,
                    Diagnostic(DiagnosticCode.EXPECTED_NOT_UNIQUE) if like else None,
                )
        return None

    return _find_confirmed_counterexample(kernel, find_failure)


def _return_unknown(*args: Any) -> Any:
    """Act as the reference for a property that has no `like`."""
    return ...


def _find_confirmed_counterexample(
    kernel: CounterexampleKernel, find_failure: _FindFailure
) -> Counterexample | None:
    """Return the first of up to `_MAX_FINDINGS` findings that is confirmed in `kernel`."""
    skipped: list[CandidateInput] = []
    for _ in range(_MAX_FINDINGS):
        finding = kernel.use_answer(lambda answer: find_failure(answer, skipped))
        if finding is None:
            return None
        if counterexample := _confirm_finding(kernel, finding):
            return counterexample
        skipped.append(finding.candidate)
    return None


def _confirm_finding(kernel: CounterexampleKernel, finding: _Finding) -> Counterexample | None:
    """Return the example, if the first call from the unchanged state shows the failure too."""
    candidate, name = finding.candidate, kernel.answer_name
    actual = kernel.use_answer(lambda answer: candidate.check.run_cases(answer, [candidate.case]))
    script = candidate.build_script(name, finding.mutated_index)
    if actual is None or script is None or not finding.shows_failure(candidate, actual):
        return None
    has_reference = candidate.check.against is not _return_unknown
    expected_text = shorten_output(script.expected_output) if has_reference else ""
    source = script.render(kernel.import_statement)
    if _has_kernel_failed(actual):
        return Counterexample(source, expected_text, "", pattern=actual.diagnostics[0])
    if not script.is_runnable:
        assert isinstance(actual.error, StudentCodeError)
        text = shorten_output(f"{type(actual.error).__name__}: {actual.error}".removesuffix(": "))
        caveats = (Diagnostic(DiagnosticCode.EXAMPLE_NOT_RUNNABLE),)
        return Counterexample(
            source, expected_text, text, actual.error.source_line, caveats=caveats
        )

    output = kernel.run_script(source)
    if output and _ITERATOR_OUTPUT.search(output.text):
        script = candidate.build_script(name, finding.mutated_index, should_exhaust_results=True)
        assert script
        source = script.render(kernel.import_statement)
        output = kernel.run_script(source)
    if (
        output is None
        or len({_GRAD_FUNCTION.sub("", text) for text in (output.text, expected_text)}) == 1
    ):
        return None
    counterexample = Counterexample(source, expected_text, output.text, output.source_line)
    counterexample = _explain_counterexample(
        counterexample, finding, actual, is_postprocessed=script.is_postprocessed
    )
    variation_caveats = (
        (Diagnostic(DiagnosticCode.EXAMPLE_VARIES),) if output.is_nondeterministic else ()
    )
    return replace(counterexample, caveats=(*counterexample.caveats, *variation_caveats))


def _explain_counterexample(
    counterexample: Counterexample,
    finding: _Finding,
    actual: CallOutcome,
    *,
    is_postprocessed: bool,
) -> Counterexample:
    """Add what is known about the printed results: their pattern, or their shapes."""
    candidate = finding.candidate
    if finding.mutated_index is not None:
        names = dict(enumerate(candidate.check.parameter_names))
        name = names.get(finding.mutated_index, str(finding.mutated_index + 1))
        return replace(
            counterexample, pattern=Diagnostic(DiagnosticCode.ARGUMENT_AFTER_CALL, {"name": name})
        )
    if actual.error:
        return counterexample
    if is_postprocessed:  # what is known concerns the compared results, and not the printed ones
        return replace(counterexample, caveats=(Diagnostic(DiagnosticCode.EXAMPLE_POSTPROCESSED),))
    assert candidate.expected
    result, expected = actual.results[0], candidate.expected.results[0]
    precision = candidate.expected.get_precision(0)
    caveats = list(
        diagnose_labels(result, expected, candidate.check.tolerance, precision, is_public=True)
    )
    are_frames = is_frame_or_series(result) and is_frame_or_series(expected)
    if not are_frames and have_different_shapes(result, expected) and any(list_shapes(result)):
        caveats.append(
            Diagnostic(DiagnosticCode.RESULT_SHAPES, {"got": _format_shapes(list_shapes(result))})
        )
        if None not in (shapes := list_shapes(expected)):
            caveats.append(
                Diagnostic(DiagnosticCode.EXPECTED_SHAPES, {"expected": _format_shapes(shapes)})
            )
    return replace(counterexample, pattern=finding.pattern, caveats=tuple(caveats))


def _has_same_layout(pairs: Sequence[tuple[Any, Any]]) -> bool:
    """Return whether each pair of frames has the same columns and index, in the same order."""
    try:
        for actual, expected in pairs:
            align_values(actual, expected, NamedComparison.EXACT_FRAME)
    except CheckFailure:
        return False
    return True


def _format_shapes(shapes: list[tuple[int, ...] | None]) -> str:
    """Return text such as "shape (3,)" or "shapes (2, 4) and (6,)"."""
    *others, last = [
        format_message("no_shape") if shape is None else str(shape) for shape in shapes
    ]
    if others:
        return format_message("several_shapes", shapes=others, last=last)
    return format_message("one_shape", shape=last)


def _try_candidates(
    candidate_inputs: Sequence[CandidateInput], answer: Any, skipped: Collection[CandidateInput]
) -> Iterator[tuple[CandidateInput, CallOutcome]]:
    """Yield each usable candidate with the outcome of `answer` on it, until the kernel fails."""
    for candidate in candidate_inputs:
        if candidate.expected and candidate not in skipped:
            actual = candidate.check.run_cases(answer, [candidate.case])
            yield candidate, actual
            if _has_kernel_failed(actual):
                return


def _is_presentable(
    candidate: CandidateInput, actual: CallOutcome, mutated_index: int | None = None
) -> bool:
    """Return whether `candidate` has a script that may be shown.

    It must be runnable, except after an exception or a timeout, which is informative by itself.
    """
    script = candidate.build_script("answer", mutated_index)
    return script is not None and (script.is_runnable or isinstance(actual.error, CheckAborted))


def _has_mutated_input(candidate: CandidateInput, actual: CallOutcome) -> bool:
    return bool(actual.mutated_arguments)


def _has_same_error(actual: CallOutcome, hidden_error: BaseException | None) -> bool:
    """Return whether `actual` failed as `hidden_error` did. Truncation may cause other errors."""
    return bool(
        actual.error
        and hidden_error
        and actual.diagnostics == CallOutcome(error=hidden_error).diagnostics
    )


def _has_kernel_failed(actual: CallOutcome) -> bool:
    return isinstance(actual.error, CheckAborted) and not isinstance(actual.error, Exception)
