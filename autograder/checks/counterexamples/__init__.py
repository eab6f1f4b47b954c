"""Find a small input on which a wrong answer fails, as code that the student can paste and run."""
