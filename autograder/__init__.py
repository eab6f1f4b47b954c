"""The public API for hidden tests and references. Imports are lazy, so the CLI starts quickly."""

lazy from autograder.checks.errors import require
lazy from autograder.checks.function_checks import check, check_property
lazy from autograder.checks.invocation import Group
lazy from autograder.checks.keys import Choice, Formula, Value, check_answer
lazy from autograder.checks.references import alternative, mistake, reference
lazy from autograder.checks.scores import check_score
lazy from autograder.checks.source_rules import check_source
lazy from autograder.checks.tensors import as_tensor
lazy from autograder.checks.variants import get_variant, shuffle_letters, variant_generator
lazy from autograder.integrations.nbgrader.plugin import plug_in

__all__ = [
    "Choice",
    "Formula",
    "Group",
    "Value",
    "alternative",
    "as_tensor",
    "check",
    "check_answer",
    "check_property",
    "check_score",
    "check_source",
    "get_variant",
    "mistake",
    "plug_in",
    "reference",
    "require",
    "shuffle_letters",
    "variant_generator",
]
