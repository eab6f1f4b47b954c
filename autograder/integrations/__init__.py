"""Connections to other systems: nbgrader's commands, Gradescope's autograder, and LMS files."""
