"""Grade submissions as they arrive, and return an early feedback page for each.

`loop.Watcher` drives the other modules. A `transport.Transport` connects it to nbgrader's exchange
or to an LMS.
"""
