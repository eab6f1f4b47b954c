"""Execution of students' code in sandboxed kernels. Other packages use `Launcher` and `Session`."""
