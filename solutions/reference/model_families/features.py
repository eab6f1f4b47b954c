"""What must be true of an engineered feature: a threshold on it draws any boundary of one kind."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from autograder import require

Array = NDArray[Any]
Feature = Callable[..., Any]


def orders_lines(feature: Feature, rng: Generator) -> None:
    """Require that a threshold on `feature` can give any line x1 + x2 = c."""
    X = _draw_line_points(rng)
    x1, x2 = X.T
    other_shapes = {
        "a line that rises, where the boundary falls": x2 - x1,
        "a circle, where the boundary is straight": np.hypot(x1, x2),
        "two lines, one on each side of the origin": abs(x1 + x2),
    }
    _require_monotonic(feature, X, other_shapes, _draw_line_points)


def orders_circles(feature: Feature, rng: Generator) -> None:
    """Require that a threshold on `feature` can give any circle around the origin."""
    X = _draw_circle_points(rng)
    other_shapes = {
        "a diamond, not a circle": abs(X).sum(axis=1),
        "a square, not a circle": abs(X).max(axis=1),
        "straight lines, not a circle": abs(X.sum(axis=1)),
    }
    _require_monotonic(feature, X, other_shapes, _draw_circle_points)


def orders_lines_row_wise(feature: Feature, rng: Generator) -> None:
    """Require `orders_lines`, and that no row's value depends on the other rows."""
    orders_lines(feature, rng)
    _require_row_wise(feature, _draw_line_points(rng))


def orders_circles_row_wise(feature: Feature, rng: Generator) -> None:
    """Require `orders_circles`, and that no row's value depends on the other rows."""
    orders_circles(feature, rng)
    _require_row_wise(feature, _draw_circle_points(rng))


def generate_line_examples(rng: Generator) -> list[tuple[Array]]:
    """Return a few rounded points for a counterexample to the diagonal feature."""
    return [(_draw_line_points(rng)[30::80].round(1),)]


def generate_circle_examples(rng: Generator) -> list[tuple[Array]]:
    """Return a few rounded points for a counterexample to the ring feature."""
    return [(_draw_circle_points(rng)[30::80].round(1),)]


def _draw_line_points(rng: Generator) -> Array:
    """Return points on lines x2 = c − x1, sorted by c."""
    across, along = np.linspace(-1.5, 1.5, 300), rng.uniform(-1.5, 1.5, 300)
    return np.column_stack([across + along, across - along])


def _draw_circle_points(rng: Generator) -> Array:
    """Return points on circles around the origin, sorted by radius."""
    radius, angle = np.linspace(0.1, 1.6, 300), rng.uniform(0, 2 * np.pi, 300)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])


def _evaluate_feature(feature: Feature, X: Array) -> Array:
    """Return `feature(X)`, and require one finite number for each row."""
    result = feature(X)
    try:
        values = np.asarray(result, dtype=float)
    except TypeError, ValueError:
        values = np.empty(0)
    is_table = values.shape == (len(X), 3)
    require(not is_table, "The result has three columns, where one number a row is wanted.")
    require(values.shape == (len(X),), "The result is not one number for each row.")
    require(np.isfinite(values).all(), "The result holds NaN or infinity.")
    return values


def _require_monotonic(
    feature: Feature, X: Array, other_shapes: dict[str, Array], draw: Callable[[Generator], Array]
) -> None:
    """Require that `feature` is strictly monotonic over the rows of `X`.

    On failure, name the boundary that it gives instead. `other_shapes` maps the description of each
    common boundary to a feature that gives it. `draw` generates more rows like `X`, from which an
    example is taken.
    """
    # The rows go in out of order, or their row numbers would pass for a feature.
    shuffle = np.random.default_rng(0).permutation(len(X))
    values = _evaluate_feature(feature, X[shuffle])[np.argsort(shuffle)]
    if _is_monotonic(values):
        return
    require(
        len(np.unique(values)) > 2,
        "The feature has at most two values, so a threshold on it cannot move the boundary.",
    )
    x1, x2 = X.T
    common_shapes = [
        *(("a boundary parallel to an axis", one) for one in (x1, x2, abs(x1), abs(x2))),
        ("a boundary that bends along the axes, in two separate pieces", x1 * x2),
        *other_shapes.items(),
    ]
    for shape, measure in common_shapes:
        gives_shape = _is_separable(values, measure > np.quantile(measure, 0.7))
        require(not gives_shape, f"A threshold on this feature gives {shape}.")
    example = _describe_counterexample(feature, draw(np.random.default_rng(0)))
    require(False, f"Some positions of the boundary cannot be drawn by any threshold.{example}")


def _is_monotonic(values: Array) -> bool:
    steps = np.diff(values)
    return bool((steps > 0).all() or (steps < 0).all())


def _describe_counterexample(feature: Feature, ordered: Array) -> str:
    """Return a sentence with three rows of `ordered` on which `feature` is not monotonic, or ""."""
    rows = ordered[::12].round(2)
    for start in range(len(rows) - 2):
        triple = rows[start : start + 3]
        if not _is_monotonic(_evaluate_feature(feature, triple)):
            return (
                f" Try it on `np.array({triple.tolist()})`. A moving boundary meets these points "
                "in this order, so the middle one's value should lie between the other two."
            )
    return ""


def _is_separable(values: Array, side: Array) -> bool:
    """Return whether one threshold on `values`, in either direction, splits them as `side` does."""
    one, other = values[side], values[~side]
    return bool(one.max() < other.min() or other.max() < one.min())


def _require_row_wise(feature: Feature, X: Array) -> None:
    """Require that `feature` gives the same values when `X` is passed in batches."""
    batched_values = np.concatenate(
        [_evaluate_feature(feature, batch) for batch in np.split(X, [75, 299])]
    )
    together = _evaluate_feature(feature, X)
    require(
        np.allclose(batched_values, together),
        "A row's value changes with the rows that come with it.",
    )
