"""The code that a released notebook runs to build a package from the other modules' source.

Notebooks that students already have contain earlier copies, which may run in the same kernel as
this one. The names `_load_checks`, `_instant_checks.progress.progress` and `follow` must not
change.
"""


def _load_checks(outline: str, sources: dict[str, str]) -> object:
    """Load `sources` as a private package, so that its names cannot clash with the notebook's."""
    import sys
    import types

    if "_instant_checks" not in sys.modules:
        sys.modules.update({name: types.ModuleType(name) for name in sources})
        for name, source in sources.items():
            sys.modules[name].__package__ = "_instant_checks"
            exec(compile(source, f"<{name}>", "exec"), vars(sys.modules[name]))
    sys.modules["_instant_checks.progress"].progress.follow(outline)
    return sys.modules["_instant_checks"]
