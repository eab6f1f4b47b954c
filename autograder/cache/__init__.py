"""The cache key of a graded submission, and the decision to reuse, re-render or rerun it."""
