"""`explore`: a figure that is redrawn when its widgets change."""

from __future__ import annotations

import inspect
import numbers
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from . import kernel

DrawFunction = Callable[..., Any]
#: For each argument of a `DrawFunction`, its values by label.
Controls = dict[str, dict[str, Any]]
#: The data and the metadata of one output of a cell.
Output = tuple[dict[str, Any], dict[str, Any]]

_RESTART_HINT = "After a restart, run the cells again to get the controls back."
#: A notebook saves a widget's id without its state, so with a new kernel JupyterLab shows "model
#: not found" in its place. Only then does the output itself get the class `jupyter-widgets`.
_RESTART_HINT_HTML = (
    "<style>.jp-OutputArea:has(.explore-hint) .jp-OutputArea-output.jupyter-widgets"
    f' {{ display: none; }}</style><small class="explore-hint">{_RESTART_HINT}</small>'
)


def explore(draw: DrawFunction, /, **controls: Iterable[Any]) -> None:
    """Show `draw(...)` with a widget for each keyword in `controls`, and redraw on every change.

    Each keyword gives the values of that argument: a list, a range, or a dict by label. The figure
    is an ordinary output outside the widget, so it is saved with the notebook.
    """
    values_by_label = {name: _label_values(values) for name, values in controls.items()}
    initial_labels = {
        name: _get_initial_label(draw, name, values) for name, values in values_by_label.items()
    }
    if kernel.is_headless() or kernel.get_shell() is None:
        _draw_figure(draw, values_by_label, initial_labels)
        return
    try:
        import ipywidgets  # type: ignore[import-untyped]
    except ImportError:
        _draw_figure(draw, values_by_label, initial_labels)
        print("With ipywidgets installed, this picture has controls.")
        return
    _display_controls(ipywidgets, draw, values_by_label, initial_labels)


def _label_values(values: Iterable[Any]) -> dict[str, Any]:
    if isinstance(values, Mapping):
        return {str(label): value for label, value in values.items()}
    return {f"{value:g}" if isinstance(value, float) else str(value): value for value in values}


def _get_initial_label(draw: DrawFunction, name: str, values: dict[str, Any]) -> str:
    """Return the label of the default of `draw`'s parameter `name`, or else the first label."""
    if not values:
        raise ValueError(f"explore was given no values for {name}.")
    parameter = inspect.signature(draw).parameters.get(name)
    default = parameter.default if parameter else inspect.Parameter.empty
    default_label = next(iter(_label_values([default])))
    matching = [
        label for label, value in values.items() if value is default or label == default_label
    ]
    matching += [label for label, value in values.items() if repr(value) == repr(default)]
    return (matching or list(values))[0]


def _draw_figure(draw: DrawFunction, controls: Controls, labels: dict[str, str]) -> None:
    """Call `draw` with the values for `labels`, and print the labels below the figure."""
    try:
        draw(**{name: controls[name][label] for name, label in labels.items()})
        if "matplotlib.pyplot" in sys.modules:
            sys.modules["matplotlib.pyplot"].show()
    finally:
        if "matplotlib.pyplot" in sys.modules and kernel.get_shell():
            sys.modules["matplotlib.pyplot"].close("all")
    print("Drawn with " + ", ".join(f"{name} = {label}" for name, label in labels.items()))


def _display_controls(
    widgets: Any, draw: DrawFunction, controls: Controls, initial_labels: dict[str, str]
) -> None:
    """Display the widgets and the figure, and update the figure's outputs in place on a change."""
    from IPython.display import display
    from IPython.utils.capture import capture_output

    inputs = {
        name: _create_widget(widgets, name, controls[name], initial_labels[name])
        for name in controls
    }

    def capture_outputs() -> list[Output]:
        """Draw, and return each figure followed by the printed text."""
        with capture_output() as captured:
            _draw_figure(
                draw, controls, {name: str(widget.value) for name, widget in inputs.items()}
            )
        figures = [(output.data, output.metadata) for output in captured.outputs]
        return [*figures, ({"text/plain": captured.stdout.rstrip()}, {})]

    def redraw(change: Any) -> None:
        try:
            *figures, printed = capture_outputs()
        except Exception as error:
            figures, printed = [], ({"text/plain": f"This cannot be drawn: {error!r}"}, {})
        blanks: list[Output] = [({"text/plain": ""}, {})] * len(display_handles)
        contents = [*(figures + blanks)[: len(display_handles) - 1], printed]
        for index, (data, metadata) in enumerate(contents):
            display_handles[index].update(data, metadata=metadata, raw=True)

    initial_outputs = capture_outputs()  # before any control is shown, in case it fails
    box = widgets.HBox(list(inputs.values()), layout={"flex_flow": "row wrap"})
    fallback = {"text/plain": "Run this cell to get the controls of this picture."}
    display(box._repr_mimebundle_() | fallback, raw=True)
    display_handles = [
        display(data, metadata=metadata, raw=True, display_id=True)
        for data, metadata in initial_outputs
    ]
    display({"text/html": _RESTART_HINT_HTML, "text/plain": _RESTART_HINT}, raw=True)
    for widget in inputs.values():
        widget.observe(redraw, names="value")


def _create_widget(widgets: Any, name: str, values: dict[str, Any], label: str) -> Any:
    """Return a widget whose value, as text, is a key of `values`. It starts at `label`."""
    options = {"description": name, "style": {"description_width": "initial"}}
    if set(values) == {"False", "True"}:
        return widgets.Checkbox(value=label == "True", indent=False, **options)
    if all(isinstance(value, numbers.Real) for value in values.values()):
        slider = widgets.SelectionSlider
        return slider(options=list(values), value=label, continuous_update=False, **options)
    return widgets.Dropdown(options=list(values), value=label, **options)
