"""An assignment's answer modules: the `.py` files in which students write answers."""

from dataclasses import dataclass, field

from autograder.analysis.imports import get_module_name

#: The metadata key that marks the cell of a module's answer while its notebook is preprocessed.
#: Its value has the module's `path`, the answer's `name` and its `location`.
MODULE_METADATA_KEY = "autograder_module"


@dataclass(frozen=True, eq=False)
class SourceModule:
    """A Python file of the assignment that has solution regions."""

    #: Relative to the assignment's directory.
    path: str
    #: The text of the file in `source/`.
    source: str = field(repr=False)
    #: With a stub in place of each solution region.
    released_source: str = field(repr=False)
    #: With the solutions, and without markers or marking schemes.
    solution_source: str = field(repr=False)
    #: The names of the assignment's files. A submitted file with one of them is not a renamed copy.
    provided_names: frozenset[str] = field(default=frozenset(), repr=False)

    @property
    def name(self) -> str:
        """The dotted name under which a notebook imports it."""
        return get_module_name(self.path)


@dataclass(frozen=True)
class ModuleAnswer:
    """The top-level function, class or variable `name`, which a student completes in `module`."""

    module: SourceModule
    name: str

    def format_cell(self, source: str) -> str:
        """Return the text of the cell that shows `source`, a version of this answer."""
        return f"# {self.module.path}\n{source}"
