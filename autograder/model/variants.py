"""An assignment's parameter sets, and the record of which ones a submission was graded on."""

import ast
import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from types import SimpleNamespace

from autograder.model.variant_ids import compute_set_index, normalize_id, split_id

__all__ = [
    "ID_CELL_NAME",
    "SOLUTION_ID",
    "SOLUTION_INDEX",
    "VariantSelection",
    "VariantSets",
    "VariantTable",
    "digest_sets",
    "format_id_answer",
    "get_base_id",
    "normalize_id",
    "parse_parameters",
]

#: The grade id of the answer cell in which students type their id, and the variable that it binds.
ID_CELL_NAME = "student_id"
#: The id in the published solution, and the index of its set, which no student gets.
SOLUTION_ID = "worked-solution"
SOLUTION_INDEX = -1


def get_base_id(student_id: str) -> str:
    """Return the normalized `student_id` without a make-up suffix such as "#2"."""
    return split_id(student_id)[0]


def format_id_answer(student_id: str) -> str:
    """Return the source of an id cell in which `student_id` is typed."""
    return f"{ID_CELL_NAME} = {json.dumps(student_id, ensure_ascii=False)}"


def parse_parameters(literal: str) -> SimpleNamespace:
    """Return a new object with the entries of the dict `literal` as its attributes."""
    return SimpleNamespace(**ast.literal_eval(literal))


def digest_sets(literals: Collection[str]) -> str:
    """Return a short digest of the parameter sets `literals`. Released notebooks store it."""
    return hashlib.sha256(json.dumps(list(literals)).encode()).hexdigest()[:8]


@dataclass(frozen=True)
class VariantSets:
    """The parameter sets of one variant. Each is the text of a Python dict literal."""

    solution: str
    students: tuple[str, ...]


@dataclass(frozen=True)
class VariantTable:
    """The parameter sets of an assignment, by variant name. It is false if there are none."""

    #: The `c.Autograder.variant_seed` that the sets were drawn from.
    seed: str = ""
    variants: Mapping[str, VariantSets] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.variants)

    def count_sets(self, name: str) -> int:
        """Return the number of sets that students can get for the variant `name`."""
        return len(self.variants[name].students)

    def list_indices(self, name: str) -> range:
        """Return the index of each set of the variant `name`, beginning with `SOLUTION_INDEX`."""
        return range(SOLUTION_INDEX, self.count_sets(name))

    def select_index(self, name: str, student_id: str) -> int:
        """Return the index of the set of the variant `name` that `student_id` gets."""
        if get_base_id(student_id) == SOLUTION_ID:
            return SOLUTION_INDEX
        return compute_set_index(name, student_id, self.count_sets(name))

    def select_indices(self, student_id: str) -> dict[str, int]:
        """Return the index of the set that `student_id` gets, by variant name."""
        return {name: self.select_index(name, student_id) for name in self.variants}

    def get_literal(self, name: str, index: int) -> str:
        """Return the text of the set at `index` of the variant `name`."""
        sets = self.variants[name]
        return sets.solution if index == SOLUTION_INDEX else sets.students[index]

    def get_literals(self, set_indices: Mapping[str, int]) -> dict[str, str]:
        """Return the text of one set of each variant: that in `set_indices`, or the solution's."""
        return {
            name: self.get_literal(name, set_indices.get(name, SOLUTION_INDEX))
            for name in self.variants
        }

    def get_parameters(self, name: str, index: int) -> SimpleNamespace:
        """Return the set at `index` of the variant `name`, as `get_variant` does."""
        return parse_parameters(self.get_literal(name, index))

    def restrict_to(self, names: Collection[str]) -> VariantTable:
        """Return the table with only the variants in `names`."""
        kept = {name: sets for name, sets in self.variants.items() if name in names}
        return VariantTable(self.seed, kept)


@dataclass(frozen=True)
class VariantSelection:
    """Whose parameter sets one submitted notebook was graded on. The ids are normalized."""

    notebook: str
    #: The id in the notebook; empty if there is none.
    typed_id: str
    #: `typed_id`, the student's own, or the id in the saved outputs. Empty for the placeholder sets
    #: that a blank id gets.
    graded_id: str
    #: The index of the graded set, by variant name.
    set_indices: dict[str, int] = field(default_factory=dict, hash=False)
