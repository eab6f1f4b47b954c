"""Load a submission, discover its notebooks, and repair them for grading."""
