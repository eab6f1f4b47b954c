"""Write a counterexample as Python code that a student can run, and format its output."""

import ast
import copy
import inspect
import re
import reprlib
import sys
import textwrap
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from autograder.checks.context import Function
from autograder.checks.counterexamples.literals import NoLiteralError, format_literal, list_imports
from autograder.checks.frames import is_frame_or_series, is_series
from autograder.checks.invocation import Case, FunctionCheck, list_parameter_names, to_plain_data
from autograder.checks.proxies import is_proxy
from autograder.execution.agent import codec, randomness, tensors
from autograder.execution.agent.containers import list_leaves, map_leaves
from autograder.execution.agent.polars_frames import is_polars_value
from autograder.reporting.messages.formatting import format_message

MAX_RESULT_LENGTH = 700
_ADDRESS = re.compile(r" at 0x[0-9a-f]+(?=>)")
#: The methods through which a check sets a PyTorch module's parameters.
_PARAMETER_METHODS = ("parameters", "named_parameters")
_MAX_INLINE_ARGUMENTS_LENGTH = 45
_WATCHED_VARIABLE = "tried_input"


class CounterexampleScript:
    """Runs a check on the reference, and records each use of the reference as a line of code.

    The check's own code is never shown, since it may reveal the solution. A function among the
    arguments is shown only if it is in `public_functions`. No line rebinds a name in the notebook.
    """

    def __init__(
        self,
        check: FunctionCheck,
        case: Case,
        name: str,
        public_functions: Collection[Function],
        mutated_index: int | None = None,
        should_exhaust_results: bool = False,
    ) -> None:
        """Record how `check` uses the answer called `name` on `case`.

        With `mutated_index`, the script prints that argument after the call, and no result. With
        `should_exhaust_results`, it prints each result as a list, which suits an iterator.
        """
        self._public_functions = public_functions
        self._should_exhaust_results = should_exhaust_results
        self._definitions: dict[str, None] = {}
        self._lines: list[str] = []
        self._created_objects: list[Any] = []
        self._printed_values: list[Any] = []
        #: The parameters of each PyTorch module after the script's last line, by its variable.
        self._parameter_vectors: dict[str, Any] = {}
        #: What the script prints with the reference as the answer.
        self.expected_output = ""
        #: The arguments of each call in the script.
        self.calls: list[Case] = []
        #: False if some argument had to be left as `...`.
        self.is_runnable = True
        answer, case = _UsageRecorder(self, check.against, name), copy.deepcopy(case)
        self._watched_arguments = [] if mutated_index is None else [case[mutated_index]]
        self._lines += [
            f"{_WATCHED_VARIABLE} = {format_literal(value)}" for value in self._watched_arguments
        ]
        result = check.using(answer, *case) if check.using else answer(*case)
        #: Whether the check compares something other than the printed results.
        self.is_postprocessed = bool(check.using) and not self._is_printed(result)
        if self._watched_arguments:
            self._lines.append(self._record_print(_WATCHED_VARIABLE, self._watched_arguments[0]))
        elif self._created_objects and not self._printed_values:
            self._lines.append("print(tried)")
            self.expected_output = format_result(self._created_objects[0])

    def render(self, import_statement: str = "") -> str:
        """Return the script's source, beginning with `import_statement`."""
        body = "\n".join([*self._definitions, *self._lines])
        return "\n".join(filter(None, [*list_imports(body), import_statement, body]))

    def record_call(self, function: _UsageRecorder, args: Case, kwargs: dict[str, Any]) -> Any:
        """Call the target of `function`, add the line for that call, and return its result."""
        target, expression = function._target, function._expression
        self._record_torch_state()
        self.calls.append((*args, *kwargs.values()))
        texts = [self._format_argument(value) for value in args]
        texts += [f"{name}={self._format_argument(value)}" for name, value in kwargs.items()]
        names = dict(enumerate(list_parameter_names(target)[: len(args)]))
        arguments = ", ".join(texts)
        is_inline = len(arguments) <= _MAX_INLINE_ARGUMENTS_LENGTH
        if not is_inline:
            rows = [
                f"{text},  # {names[index]}" if index in names else f"{text},"
                for index, text in enumerate(texts)
            ]
            arguments = "".join(f"\n    {row}" for row in rows) + "\n"
        commented_names = names.values() if is_inline and len(names) > 1 else ()
        result = target(*args, **kwargs)
        recorded = self.record_value(f"{expression}({arguments})", result, commented_names)
        self._parameter_vectors = self._read_parameter_vectors()
        return recorded

    def _record_torch_state(self) -> None:
        """Add the lines that repeat what the check has done to PyTorch since the last call."""
        torch: Any = sys.modules.get("torch")
        if state := randomness.read_torch_state():
            seed = torch.initial_seed()
            if state == bytes(torch.Generator().manual_seed(seed).get_state().numpy()):
                self._lines.append(f"torch.manual_seed({seed})")
        for variable, vector in self._read_parameter_vectors().items():
            if not torch.equal(vector, self._parameter_vectors.get(variable, vector)):
                self.calls.append((vector,))
                arguments = f"{self._format_argument(vector)}, {variable}.parameters()"
                self._lines.append(f"torch.nn.utils.vector_to_parameters({arguments})")

    def _read_parameter_vectors(self) -> dict[str, Any]:
        """Return the concatenated parameters of each PyTorch module that the script has created."""
        return {
            _name_variable(number): sys.modules["torch"].nn.utils.parameters_to_vector(
                [parameter.detach().contiguous() for parameter in created.parameters()]
            )
            for number, created in enumerate(self._created_objects, start=1)
            if _is_torch_module(created) and list(created.parameters())
        }

    def record_value(
        self, expression: str, value: Any, parameter_names: Collection[str] = ()
    ) -> Any:
        """Add the line that evaluates `expression`. Return `value`, wrapped if it is not data."""
        comment = f"  # {', '.join(parameter_names)}" if parameter_names else ""
        if _is_data(value):
            is_status = expression.startswith(self._list_loading_calls())
            is_silent = value is None or is_status or self._watched_arguments
            line = expression if is_silent else self._record_print(expression, value)
            self._lines.append(line + comment)
            return value
        is_new = not any(value is created for created in self._created_objects)
        if is_new:
            self._created_objects.append(value)
        number = next(
            number
            for number, created in enumerate(self._created_objects, start=1)
            if created is value
        )
        variable = _name_variable(number)
        self._lines.append((f"{variable} = {expression}" if is_new else expression) + comment)
        return _UsageRecorder(self, value, variable)

    def _list_loading_calls(self) -> tuple[str, ...]:
        """Return the start of each call that loads a PyTorch module's weights."""
        return tuple(f"{variable}.load_state_dict(" for variable in self._parameter_vectors)

    def _record_print(self, expression: str, value: Any) -> str:
        """Add `value` to `expected_output`, and return the line that prints `expression`."""
        self._printed_values.append(value)
        if not any(map(_is_real_tensor, list_leaves(value))):
            self.expected_output += f"{map_leaves(to_plain_data(value), _remove_float_error)}\n"
        else:  # as the library prints it, so that it can be compared with the student's output
            self.expected_output += f"{value!s}\n"
        is_exhausted = self._should_exhaust_results and isinstance(value, Iterable)
        return f"print(list({expression}))" if is_exhausted else f"print({expression})"

    def _is_printed(self, result: Any) -> bool:
        """Whether `result` is a printed value, or a tuple or list of printed values."""
        if any(result is value for value in self._printed_values):
            return True
        return type(result) in (tuple, list) and all(map(self._is_printed, result))

    def _format_argument(self, value: Any) -> str:
        """Return the expression for the argument `value`, or `...` if it cannot be shown."""
        if any(value is watched for watched in self._watched_arguments):
            return _WATCHED_VARIABLE
        try:
            if not any(value is function for function in self._public_functions):
                return format_literal(value)
            self._definitions[format_definition(value)] = None
            return str(value.__name__)
        except NoLiteralError:
            self.is_runnable = False
            return "..."


class _UsageRecorder:
    """Wraps the reference, or an object that it returned, and reports each use to the script."""

    def __init__(self, script: CounterexampleScript, target: Any, expression: str) -> None:
        self._script, self._target, self._expression = script, target, expression

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._script.record_call(self, args, kwargs)

    def __getattr__(self, name: str) -> Any:
        value, expression = getattr(self._target, name), f"{self._expression}.{name}"
        if name in _PARAMETER_METHODS and _is_torch_module(self._target):
            return value
        if callable(value):
            return _UsageRecorder(self._script, value, expression)
        return self._script.record_value(expression, value)


def _name_variable(number: int) -> str:
    return "tried" if number == 1 else f"tried_{number}"


def _is_torch_module(value: Any) -> bool:
    return "torch.nn" in sys.modules and isinstance(value, sys.modules["torch.nn"].Module)


def _is_real_tensor(value: Any) -> bool:
    return bool(tensors.find_library(value)) and not isinstance(value, np.ndarray)


def _remove_float_error(value: Any) -> Any:
    """Return 6.86 for 6.860000000000001, and any value other than a float unchanged."""
    return float(f"{value:.12g}") if type(value) is float else value


def _is_data(value: Any) -> bool:
    try:
        codec.dumps(to_plain_data(value if tensors.find_library(value) else copy.copy(value)))
    except codec.NotSerializableError, TypeError:
        return False
    return True


def format_definition(function: Function) -> str:
    """Return the unannotated source of a top-level `function`, or raise `NoLiteralError`."""
    if not inspect.isfunction(function) or function.__closure__ or "<" in function.__name__:
        raise NoLiteralError
    return ast.unparse(parse_without_annotations(function))


def parse_without_annotations(function: Function) -> Any:
    """Return a module tree that holds only the function or class `function`, unannotated."""
    tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    return ast.fix_missing_locations(_AnnotationRemover().visit(tree))


class _AnnotationRemover(ast.NodeTransformer):
    """Removes type annotations, whose names a notebook may not define."""

    def visit_arg(self, node: ast.arg) -> ast.arg:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        return ast.Assign([node.target], self.visit(node.value)) if node.value else ast.Pass()


def shorten_output(output: str) -> str:
    """Return printed `output` without memory addresses, and without its middle if it is long."""
    text = _ADDRESS.sub("", output).rstrip()
    if len(text) <= MAX_RESULT_LENGTH:
        return text
    return f"{text[: MAX_RESULT_LENGTH // 2]}\n...\n{text[-MAX_RESULT_LENGTH // 2 :]}"


def format_result(value: Any) -> str:
    """Return a bounded representation of `value`, which may be a student's result of any size."""
    text = _ResultRepr().repr(value)
    return text if len(text) <= MAX_RESULT_LENGTH else text[:MAX_RESULT_LENGTH] + " ..."


class _ResultRepr(reprlib.Repr):
    """A size-limited `repr` that writes arrays as lists, and makes no request through a proxy."""

    def __init__(self) -> None:
        super().__init__()
        self.maxlevel, self.maxstring, self.maxother = 4, 200, 200
        self.maxlist = self.maxtuple = self.maxdict = self.maxset = 16

    def repr1(self, value: Any, level: int) -> str:
        if is_proxy(value):
            return format_message("remote_object", class_name=type(value).__name__[:40])
        if is_polars_value(value):
            return str(value)
        if is_frame_or_series(value):
            limits = {"max_rows": 12} if is_series(value) else {"max_rows": 12, "max_cols": 8}
            return str(value.to_string(**limits))
        if isinstance(value, np.ndarray | np.generic):
            value = np.asarray(value)[(slice(self.maxlist + 1),) * value.ndim].tolist()
        if isinstance(value, float):
            return repr(float(f"{value:.6g}"))
        return super().repr1(value, level)
