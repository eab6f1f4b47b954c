"""The checks that authors call in a grader-side test. They run in the grader, not in the kernel.

To add a comparison:

- For a new type of result, extend `align_values` in `comparison.py`.
- For a new name for `compare=`, extend `invariances.py` and `_align_invariant` in `comparison.py`.
- For a new tensor library, extend `LIBRARIES` in `execution/agent/tensors.py`.
- For a new kind of key for `check_answer`, add a class beside `Value` in `keys.py`, and list it in
  `SingleKey`. `authoring/audit/candidates.py` generates the answers that audit each kind of key,
  and `cache/normalization.py` lists the arguments that are hints, whose rewording needs no regrade.
- For a new rule on source code, extend `SourceRules` in `source_rules.py`.
- For a new `check_*` function, follow `check_source`: build `CheckResult`s, and pass them to
  `context.report_results`.

Export a new public name from `autograder/__init__.py`. A new reason for failure needs a
`DiagnosticCode` in `model/diagnostics.py`, and its text in `reporting/messages/catalog.py`.
"""
