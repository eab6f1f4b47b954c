"""Feedback before the release, which the Gradescope autograder and `watch` share."""
