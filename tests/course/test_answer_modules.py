"""Loading, releasing and fingerprinting an assignment whose answers are in modules."""

import json

import pytest

from autograder.authoring import release
from autograder.cache.fingerprint import compute_fingerprint
from autograder.errors import UserError
from tests.courses import SampleCourse, format_solution_function, make_cell
from tests.ml_course import network
from tests.ml_course.network import make_hidden_cell

DOUBLE = format_solution_function("double(x)", "return x + x")
DOUBLE_TEST = make_hidden_cell(1, "assert double(2) == 4")


def create_course(root, module, cells=(DOUBLE_TEST,), path="work.py"):
    setup = make_cell(f"from {path.removesuffix('.py')} import *")
    course = SampleCourse.create(root, [setup, *cells])
    course.write_file(f"source/hw/{path}", module)
    return course


def get_stub(root, module):
    return create_course(root, module).assignment.support_files["work.py"].decode()


def test_each_answer_is_a_question_and_only_stubs_are_released(tmp_path):
    assignment = network.create_course(tmp_path).assignment
    assert {question.name: question.points for question in assignment.questions} == (
        network.FULL_MARKS
    )
    assert [question.number for question in assignment.questions] == list("12345")
    assert assignment.questions[0].answer.location == "nn/layers.py, line 8 (relu)"
    assert assignment.questions[4].answer.location.startswith("hw.ipynb, cell 13 ")
    files = release.generate_release_files(assignment)
    assert files.keys() == {"hw.ipynb", *network.MODULES}
    assert len(json.loads(files["hw.ipynb"])["cells"]) == len(network.CELLS)
    assert files["nn/layers.py"].count(b"raise NotImplementedError()") == 3
    for secret in (b"np.maximum", b"keepdims", b"self.w2, self.b2)", b"SOLUTION"):
        assert secret not in b"".join(files.values())


def test_stub_can_be_imported_when_regions_are_outside_functions(tmp_path):
    region = "{0}### BEGIN SOLUTION\n{0}{1}\n{0}### END SOLUTION\n"
    module = region.format("", "def _add(a, b): return a + b") + "RATE = None\n"
    module += region.format("", "RATE = 0.25") + "class Options:\n"
    module += region.format("    ", "depth = 17") + DOUBLE.replace("    ###", "###")
    namespace = {}
    exec(get_stub(tmp_path, module), namespace)
    assert namespace["RATE"] is None
    assert "_add" not in namespace
    assert not hasattr(namespace["Options"], "depth")
    with pytest.raises(NotImplementedError):
        namespace["double"](1)
    questions = SampleCourse(tmp_path).assignment.questions
    assert {question.name: question.points for question in questions} == {
        "double": 1,
        "RATE": 0,
        "Options": 0,
    }


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (DOUBLE.replace("END SOLUTION", "END"), "begins on line 2 has no 'END SOLUTION'"),
        (DOUBLE.replace("BEGIN SOLUTION", "BEGIN"), "Line 4 ends a region"),
        (DOUBLE.replace("x + x", "x +"), "Line 3 is not valid Python"),
        ("x = [\n### BEGIN SOLUTION\n1,\n### END SOLUTION\n]", "cover whole statements"),
        (DOUBLE + "\n#" * 30_000, "more than 50,000 characters"),
        (DOUBLE.encode() + b"\n# \xe9\n", "can't decode|encoding"),
    ],
    ids=range(6),
)
def test_invalid_module_is_refused_by_name(tmp_path, module, message):
    with pytest.raises(UserError, match=rf"work\.py cannot be used: .*({message})"):
        get_stub(tmp_path, module)


def test_module_may_have_the_name_of_its_notebook_unless_it_is_an_export(tmp_path):
    course = create_course(tmp_path, DOUBLE, path="hw.py")
    assert b"NotImplementedError" in course.assignment.support_files["hw.py"]
    course.write_source([make_cell(DOUBLE), DOUBLE_TEST])
    assert course.assignment.support_files == {}


@pytest.mark.parametrize("path", ["nn/layers.py.bak", "complete.py"])
def test_solved_copy_of_a_module_stops_the_release(tmp_path, path):
    course = network.create_course(tmp_path)
    course.write_file(f"source/hw/{path}", course.assignment.answer_modules[0].solution_source)
    with pytest.raises(UserError, match=f"{path} repeats the solution"):
        release.generate_release_files(course.assignment)


def test_directives_rename_an_answer_or_make_it_manually_graded(tmp_path):
    scheme = "### BEGIN MARK SCHEME\n    # One for style.\n    ### END MARK SCHEME\n    return 1"
    module = f"### NAME: twice\n{DOUBLE}\n\n### POINTS: 2\n"
    assignment = create_course(
        tmp_path, module + format_solution_function("one()", scheme)
    ).assignment
    tested, manual = assignment.questions
    assert [cell.name for cell in tested.cells] == ["twice", "twice-hidden"]
    assert (manual.name, manual.points, manual.marking_scheme) == ("one", 2, "# One for style.\n")
    stub = release.generate_release_files(assignment)["work.py"]
    assert b"###" not in stub
    assert b"style" not in stub


def test_attribute_keeps_its_module_if_the_hidden_cell_defines_the_same_name(tmp_path):
    region = "from autograder import check\nimport work\ndef double(x): return 2 * x\n"
    test = make_hidden_cell(1, region + "check(work.double, against=double, on=lambda rng: [(1,)])")
    [question] = create_course(tmp_path, DOUBLE, [test]).assignment.questions
    assert question.name == "double"
    assert "check(work.double" in question.tests[0].hidden_source


def test_module_without_markers_gets_advice(tmp_path):
    cells = [make_hidden_cell("1\n### NAME: double", "assert double(2) == 4")]
    for module in ("def double(x): return x + x", "def twice(x): raise NotImplementedError()"):
        assignment = create_course(tmp_path, module, cells).assignment
        assert release.add_module_advice(assignment, []) == []
        assert "work.py: If students complete" in release.add_module_advice(assignment, ["x"])[1]


@pytest.mark.parametrize("is_in_module", [True, False])
@pytest.mark.parametrize("against", ["", "against=abs, "])
def test_solution_invalidates_results_only_where_it_is_the_reference(
    tmp_path, is_in_module, against
):
    test = make_hidden_cell(1, f"from autograder import check\ncheck(double, {against}on=list)")

    def fingerprint_solution(source):
        cells = [test] if is_in_module else [make_cell(source), test]
        course = create_course(tmp_path, source if is_in_module else "", cells)
        return compute_fingerprint(course.assignment)

    before, after = map(fingerprint_solution, [DOUBLE, DOUBLE.replace("x + x", "x * x")])
    assert before.solution != after.solution
    assert before.has_same_behavior(after) == bool(against)


def test_exercise_can_be_left_out_unless_another_answer_needs_it(tmp_path):
    course = network.create_course(tmp_path)
    course.write_config("c.Autograder.omitted_exercises = {'hw': ['softmax']}")
    names = {question.name for question in course.assignment.questions}
    assert names == network.FULL_MARKS.keys() - {"softmax"}
    course.write_config("c.Autograder.omitted_exercises = {'hw': ['relu']}")
    with pytest.raises(UserError, match=r"\(TwoLayerNet\) cannot be used: It needs `relu`"):
        release.generate_release_files(course.assignment)


def test_bytecode_is_not_released_even_if_the_course_does_not_ignore_it(tmp_path):
    course = create_course(tmp_path, DOUBLE)
    course.write_config("c.CourseDirectory.ignore = ['*.csv']")
    course.write_file("source/hw/__pycache__/work.cpython-315.pyc", b"\0")
    course.write_file("source/hw/.ipynb_checkpoints/work-checkpoint.py", DOUBLE)
    assert release.generate_release_files(course.assignment).keys() == {"hw.ipynb", "work.py"}
