"""A digest of what grading takes from a submission, to decide whether new prose changes it.

Repair compares a submission with the released text. A reworded prompt, stub or comment can
therefore change which cells count as answers, as blank, or as edited cells that must run.
"""

from contextlib import suppress
from functools import lru_cache

from autograder.analysis.parsing import MAX_SOURCE_LENGTH
from autograder.cache import normalization
from autograder.course import inlining
from autograder.errors import NeedsReviewError
from autograder.grading import pipeline, plan
from autograder.model.digest import compute_digest
from autograder.model.spec import GradingSpec, Submission
from autograder.submission.discovery import discover_notebooks


def digest_plan(spec: GradingSpec, submission: Submission) -> str:
    """Return a digest of the repairs, the answers and the code to run. It starts no kernel."""
    try:
        discovered_notebooks = discover_notebooks(
            spec.source_notebooks, pipeline.unpack_submission(spec, submission)
        )
    except NeedsReviewError as error:
        return compute_digest({}, error.diagnostics)
    parts: list[object] = []
    for notebook, discovered in zip(spec.source_notebooks, discovered_notebooks, strict=True):
        diagnostics = plan.list_repair_diagnostics(spec, notebook, discovered)
        parts += [
            discovered.path,
            [(diagnostic.code, diagnostic.params.get("repair")) for diagnostic in diagnostics],
        ]
        if discovered.module_files:
            parts.append(compute_digest(discovered.module_files))
        for step in plan.plan_steps(spec, notebook, discovered.repaired.repaired_cells):
            repaired = step.repaired
            if repaired.answer_cell:
                parts += [repaired.answer_cell.name, repaired.is_blank]
            if repaired.answer_cell and not repaired.is_blank:
                parts.append(repaired.cell.source)
            elif step.code is not None:
                parts.append(_normalize_code(step.code))
    return compute_digest({}, parts)


@lru_cache(maxsize=256)
def _normalize_code(source: str) -> str:
    """Return `source` without comments, docstrings and layout, or unchanged if that fails."""
    source = inlining.strip_outline(source)
    with suppress(RecursionError):
        if len(source) <= MAX_SOURCE_LENGTH and (tree := normalization.parse_cell_source(source)):
            return normalization.dump_without_docstrings(tree)
    return source
