"""Grade on Gradescope, with the same pipeline as `autograder grade`.

`bundle` writes the zip on the instructor's machine. On Gradescope, the shell scripts in `scripts/`
run `container`, which grades, and `results` renders the result in Gradescope's format. To import
Gradescope's export of submissions, see `lms.systems.gradescope`.
"""
