"""The agent: the only grader code inside a student's kernel. It needs only the standard library.

It is not trusted and receives no secrets, so a student who modifies it changes only how their own
answers appear to behave. In a kernel the package is named `ALIAS`, which leaves `autograder` free
for a course's own module. Its imports must therefore be relative.
"""

#: The package's name in a kernel.
ALIAS = "_grader"
#: Its modules, each after those that it imports.
MODULES = (
    *("containers", "tensors", "polars_frames", "autograd", "parameters"),
    *("codec", "arguments", "syscall_retries", "randomness", "missing_dependencies", "cells"),
    *("streams", "proxies", "rpc_server", "commands"),
)
