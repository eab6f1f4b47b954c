"""Installs, interactive backends and Colab imports are skipped. Similar text is unchanged."""

import random

import pytest

from autograder.analysis import parsing
from autograder.execution.cell_preprocessing import get_preprocessing_diagnostics, preprocess_cell
from autograder.model.diagnostics import SubmissionCode
from tests.courses import IN_KERNEL_ANSWERS, IN_KERNEL_CELLS

SKIPPED_COMMANDS = [
    "pip install x",
    "conda install x",
    "%pip install x",
    "!pip install 'x>=1' \\\n    y",
    "!{sys.executable} -m pip install x",
    "!sudo apt-get install x",
    "%matplotlib widget",
]
COLAB_IMPORTS = [
    "from google.colab import files",
    "from google.colab import (\n    files,\n    drive as d,\n)",
    "import google.colab",
]
UNCHANGED_SOURCES = [
    "x = 1",
    "pip = 3",
    "!echo it's pip",
    "%matplotlib inline",
    "# pip install x, then input()",
    "rest = (7\n%pip)",
    "said = 'input(1)'",
    "reader.input(1)",
    "def call(input):\n    return input(1)",
    "try:\n    import google.colab\nexcept ImportError:\n    pass",
    *(f'text = """\n{line}\n"""' for line in [*SKIPPED_COMMANDS, *COLAB_IMPORTS, "input('Name?')"]),
]


def get_skipped_lines(source):
    return [diagnostic.params["line"] for diagnostic in get_preprocessing_diagnostics(source)]


@pytest.mark.parametrize("source", [*UNCHANGED_SOURCES, "%%writefile setup.sh\npip install x"])
def test_similar_text_is_unchanged_and_not_reported(source):
    assert (preprocess_cell(source), get_preprocessing_diagnostics(source)) == (source, ())


def test_only_skipped_lines_change_and_line_numbers_are_kept():
    rng = random.Random(0)
    for _ in range(150):
        pieces = rng.choices(
            SKIPPED_COMMANDS + COLAB_IMPORTS + UNCHANGED_SOURCES, k=rng.randint(1, 5)
        )
        source = "\n".join(pieces)
        before, after = (
            parsing.parse_statements(source),
            parsing.parse_statements(preprocess_cell(source)),
        )
        assert [statement.lineno for statement in after] == [
            statement.lineno for statement in before
        ], source
        lines = preprocess_cell(source).split("\n")
        for piece in pieces:
            line_count = piece.count("\n") + 1
            rewritten, lines = "\n".join(lines[:line_count]), lines[line_count:]
            assert (rewritten == piece) == (piece in UNCHANGED_SOURCES), source
        expected_lines = [
            piece.split("\n")[0] for piece in pieces if piece not in UNCHANGED_SOURCES
        ]
        assert get_skipped_lines(source) == expected_lines[:3]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("if x:\n    !pip install y\nz = 1", "if x:\n    pass\nz = 1"),
        ("%%capture\n!pip install y\nz = 1", "%%capture\npass\nz = 1"),
        ("%%bash\npip install \\\n  y\necho pip", "%%bash\ntrue\n\necho pip"),
    ],
)
def test_an_install_is_skipped_wherever_it_would_run(source, expected):
    assert preprocess_cell(source) == expected


def test_input_call_is_reported():
    [diagnostic] = get_preprocessing_diagnostics(
        "def ask():\n    return int(input ('# of points?'))"
    )
    assert diagnostic.code is SubmissionCode.INPUT_ANSWERED


@pytest.mark.parametrize(
    "source",
    [
        "from google.colab import files\nfor name in files.upload():\n    1 / 0",
        "from google.colab import files\nassert files.download('a.csv') is None",
        "é = 'é'; from google.colab import drive as d; d.mount('/content/drive')",
        "import google.colab\ngoogle.colab.drive.mount('/content/drive')",
        "import math, google.colab.files as f\nf.view('a')\nassert math.floor(1.5) == 1",
        "from google import colab\ncolab.auth.authenticate_user()",
        "from google.colab import *\nfiles.upload()",
        "from google.colab.patches import cv2_imshow\ncv2_imshow(0)",
        "  from google.colab import files\n  files.upload()",
    ],
)
def test_colab_imports_are_mocked(source):
    exec(preprocess_cell(source), {})
    [line] = get_skipped_lines(source)
    assert "colab" in line
    assert ";" not in line


@pytest.mark.slow
def test_correct_answers_with_skipped_lines_earn_full_points(start_grader):
    double = f"from google.colab import files, drive\nfiles.upload()\n{IN_KERNEL_ANSWERS['double']}"
    square = (
        "drive.mount('/content/drive')\n"
        "try:\n    import google.colab\n    POWER = 0\nexcept ImportError:\n"
        "    POWER = len('''\npip install x'''.split()) - 1\n"
        "def square(x):\n    return x**POWER"
    )
    with start_grader(IN_KERNEL_CELLS) as grade:
        result = grade({"double": double, "square": square})
    assert [mark.score for mark in result.cells[:2]] == [2, 3]
    assert result.notes == ("`from google.colab import files, drive` was skipped.",)
