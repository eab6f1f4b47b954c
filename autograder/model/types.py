"""Type aliases for the plain data that every stage passes around."""

from collections.abc import Mapping

#: File contents by relative POSIX path.
Files = dict[str, bytes]
#: A notebook's name and a cell's grade id.
CellKey = tuple[str, str]
#: The parameters of a diagnostic, by name. Those that are stored must be JSON-serializable.
DiagnosticParams = Mapping[str, object]
#: The parameter sets behind one answer: each variant's name and set index, sorted by name.
SetIndices = tuple[tuple[str, int], ...]
