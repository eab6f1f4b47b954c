"""A synthetic class: independent answers that are as alike as real ones, and disguised copies.

Answers are drawn from templates. `<a|b|c>` takes its first option most often, so a few forms are
common and many are rare. Each student also has habits, which make rare forms go together.
"""

import json
import random
import re
from dataclasses import dataclass, field, replace

from autograder.model.grades import CellGrade, StudentGrade
from autograder.model.result import CheckResult, SubmissionStatus
from tests.courses import (
    format_hidden_region,
    format_solution_function,
    make_answer_cell,
    make_cell,
    make_markdown_cell,
    make_test_cell,
    make_written_cell,
)

#: For each function, its parameters and ways to write it. Variables begin with `$`.
FUNCTIONS = {
    "squared_distances(points, query)": [
        "return <np.sum((points - query) ** 2, axis=<1|-1>)|((points - query) ** 2).sum(<axis=1|1>)"
        "|np.linalg.norm(points - query, axis=1) ** 2|np.square(query - points).sum(axis=1)>",
        "$d = <points - query|query - points>\n"
        "return <np.sum($d ** 2, axis=1)|($d * $d).sum(axis=1)|np.square($d).sum(axis=1)>",
        "$out = []\nfor $p in points:\n    $out.append(<np.sum|sum>(($p - query) ** 2))\n"
        "return <np.array($out)|$out|np.asarray($out)>",
    ],
    "nearest_label(points, labels, query)": [
        "return labels[<np.argmin(squared_distances(points, query))"
        "|squared_distances(points, query).argmin()>]",
        "$d = squared_distances(points, query)\n"
        "$i = <np.argmin($d)|$d.argmin()|np.argsort($d)[0]|int(np.argmin($d))>\nreturn labels[$i]",
        "$best = <float('inf')|np.inf|1e18>\n$out = <None|0|labels[0]>\n"
        "for $i in range(<len(points)|points.shape[0]|len(labels)>):\n"
        "    $d = <np.sum|sum>((points[$i] - query) ** 2)\n"
        "    if $best > $d:\n        $best = $d\n        $out = labels[$i]\nreturn $out",
    ],
    "expected_square(mu, sigma)": [
        "return <sigma ** 2 + mu ** 2|mu ** 2 + sigma ** 2|mu * mu + sigma * sigma"
        "|np.square(mu) + np.square(sigma)|pow(mu, 2) + pow(sigma, 2)>",
        "$d = <sigma ** 2|sigma * sigma>\nreturn $d + mu ** 2",
    ],
    "accuracy(truth, guess)": [
        "return <np.mean(truth == guess)|(truth == guess).mean()|np.mean(guess == truth)"
        "|np.sum(truth == guess) / len(truth)|float(np.mean(truth == guess))>",
        "$n = <np.sum(truth == guess)|(truth == guess).sum()|sum(truth == guess)>\n"
        "return $n / <len(truth)|len(guess)|truth.size|truth.shape[0]>",
        "$n = 0\nfor $i in range(len(<truth|guess>)):\n    if truth[$i] == guess[$i]:\n"
        "        <$n += 1|$n = $n + 1>\nreturn $n / len(<truth|guess>)",
    ],
    "standardise(X)": [
        "return <(X - X.mean(axis=0)) / X.std(axis=0)|(X - np.mean(X, axis=0)) / np.std(X, axis=0)"
        "|(X - X.mean(0)) / X.std(0)>",
        "$m = <X.mean(axis=0)|np.mean(X, axis=0)|X.mean(axis=0, keepdims=True)|X.mean(0)>\n"
        "$s = <X.std(axis=0)|np.std(X, axis=0)|np.sqrt(X.var(axis=0))>\nreturn (X - $m) / $s",
        "$out = <X.copy()|np.zeros(X.shape)|np.zeros_like(X)>\nfor $i in range(X.shape[1]):\n"
        "    $out[:, $i] = (X[:, $i] - X[:, $i].mean()) / X[:, $i].std()\nreturn $out",
    ],
    "add_noise(X, count, rng)": [
        "return <np.hstack|np.column_stack>([X, rng.<normal|standard_normal>(size=(<len(X)"
        "|X.shape[0]>, count))])",
        "$d = rng.<normal(size=|standard_normal(|normal(0, 1, >(<X.shape[0]|len(X)>, count))\n"
        "return <np.hstack([X, $d])|np.concatenate([X, $d], axis=1)|np.hstack((X, $d))"
        "|np.c_[X, $d]>",
    ],
    "ridge(X, y, alpha)": [
        "return <np.linalg.solve(X.T @ X + alpha * np.eye(X.shape[1]), X.T @ y)"
        "|np.linalg.inv(X.T @ X + alpha * np.eye(X.shape[1])) @ X.T @ y>",
        "$n = <X.shape[1]|len(X[0])|X.shape[-1]>\n$m = <X.T @ X|np.dot(X.T, X)|X.T.dot(X)>\n"
        "$d = <X.T @ y|np.dot(X.T, y)|y @ X>\n$s = $m + alpha * np.<eye|identity>($n)\n"
        "return <np.linalg.solve($s, $d)|np.linalg.inv($s) @ $d|np.linalg.pinv($s) @ $d>",
    ],
    "fold_errors(model, X, y, folds)": [
        "$out = []\nfor $p, $d in folds:\n    model.fit(X[$p], y[$p])\n"
        "    $out.append(<np.mean((model.predict(X[$d]) - y[$d]) ** 2)"
        "|((y[$d] - model.predict(X[$d])) ** 2).mean()>)\nreturn <np.array($out)|$out>",
        "$out = <[]|list()>\nfor $p, $d in folds:\n"
        "    $m = <clone(model)|model>.fit(X[$p], y[$p])\n"
        "    $s = $m.predict(X[$d])\n    $n = <np.mean(($s - y[$d]) ** 2)"
        "|np.mean((y[$d] - $s) ** 2)|(($s - y[$d]) ** 2).mean()>\n"
        "    $out.append($n)\nreturn <np.array($out)|$out|np.asarray($out)>",
    ],
}
VARIABLES = {
    "d": ["d", "diff", "dists", "delta"],
    "out": ["result", "out", "res", "values"],
    "p": ["p", "row", "train", "item"],
    "i": ["i", "idx", "j", "index"],
    "best": ["best", "smallest", "min_dist"],
    "n": ["n", "correct", "total", "k"],
    "m": ["m", "mean", "A", "fitted"],
    "s": ["s", "std", "B", "pred"],
}
COMMENT = (
    "# <compute|calculate|get|find|work out> the <result|answer|value|output> "
    "<for each row|with numpy|using the formula|as in the lecture|from the inputs|step by step>"
)
SCRATCH = "<print(X.shape)|X.shape|X[:5]|print(X.mean(axis=0))|help(np.argmin)|len(X)|print(y)>"

#: For each written question, the points that answers make.
ESSAYS = {
    "noise": [
        "<Each|Every|A|Any|One more> <noise|noisy|irrelevant|random|useless> <feature|column"
        "|dimension|variable> <adds|contributes|brings|gives|puts> <a random amount|some noise"
        "|extra variance|a term|a positive value> to <the|each|every|all the> <distance"
        "|squared distance|sum|metric|total>",
        "<The|A|Any|Only the> <relevant|useful|informative|real|good> <feature|column|dimension> "
        "<separates|splits|distinguishes|pulls apart|divides> <the|both|the two|our> <classes"
        "|groups|labels|clusters> <because|since|as|given that> <the|their|its> <means|averages"
        "|centres> <differ|are different|are apart|are not equal>",
        "<So|Therefore|As a result|Thus|Hence|This means> the <nearest|closest|chosen|selected> "
        "<neighbour|point|sample|example> <is often|may be|can be|ends up|tends to be> <from|of|in"
        "|part of> the <wrong|other|opposite|incorrect> <class|group|label>",
        "<The|Both|The two|Our> <histograms|distributions|curves|peaks> <overlap|merge|widen"
        "|spread out|blur> <more|further|heavily|a lot> <when|as|once|if> <we add|there are|we use"
        "|you include> <more|many|twenty|extra> <features|columns|dimensions>",
    ],
    "overfit": [
        "<A|The|Any|Such a> <flexible|complex|high degree|large|rich> <model|polynomial|fit|curve> "
        "<fits|follows|learns|memorises|chases> the <noise|random variation|errors|wiggles> <in|of"
        "|within> the <training|given|observed|sampled> <data|set|points|sample>",
        "<Its|The|This model's|Our> <variance|spread|variability> <is|becomes|gets|grows> <high"
        "|large|bigger|huge> <while|but|although|and|whereas> <the|its> bias <is|stays|remains"
        "|becomes> <low|small|tiny|near zero>",
        "<The|Our|Its> <training|in sample|fitting> <error|loss|mistake> <keeps falling|decreases"
        "|goes down|drops|shrinks> <but|while|yet|whereas> the <test|validation|held out|true> "
        "<error|loss|risk> <rises|increases|goes up|climbs|grows> <again|later|quickly|afterwards>",
        "<With|Given|Using|After collecting> <more|additional|enough|extra> <data|points|samples"
        "|examples> the <best|optimal|right|ideal> <degree|complexity|model> <would be|is|becomes"
        "|moves> <higher|larger|greater|further right>",
    ],
    "penalty": [
        "<The|A|This|Adding a> <penalty|regulariser|ridge term|constraint> <shrinks|pulls|pushes"
        "|moves|drives> <the|all|every one of the> <weights|coefficients|parameters> <towards"
        "|closer to|nearer to|down to> <zero|the origin|nothing>",
        "<This|That|It|Doing so> <reduces|lowers|cuts|decreases|limits> <the|our|its> variance "
        "<at the cost of|in exchange for|but adds|while adding|for> "
        "<some|a little|more|extra> bias",
        "<Features|Columns|Inputs|The variables> <must|should|need to|have to> be <scaled"
        "|standardised|normalised|rescaled> <first|before fitting|beforehand|in advance> "
        "<or|because otherwise|or else> <their|the> <units|scales|ranges|sizes> "
        "<decide|determine|affect|set> <the penalty|the shrinkage|the result|who is punished>",
        "<We|You|I|One can> <choose|pick|select|tune|find> <alpha|the strength|its size|lambda> <by"
        "|with|using|through> <cross validation|a validation set|held out data|grid search>",
    ],
}
#: Sentences from the lecture slides, which some students quote independently.
SLIDE_SENTENCES = {
    "noise": "In high dimensions all points lie at nearly the same distance from one another.",
    "overfit": "Expected error is the sum of squared bias, variance and noise that none avoids.",
    "penalty": "Regularisation trades a small increase in bias for a large decrease in variance.",
}
OPENINGS = "<|||I think |In short, |Basically |We see that |Here |Intuitively, |Note that >"
#: What a copier rewords with.
REPLACEMENT_WORDS = (  # noqa: SIM905
    "really quite then also simply clearly mostly rather overall indeed thing part way kind makes "
    "shows leads causes happens results value amount effect case general usually often certain"
).split()


def _get_function_name(signature):
    return signature.partition("(")[0]


def _expand_template(template, rng, preferred_index=0):
    """Choose an option in each `<a|b>` of `template`, doubling the weight of `preferred_index`."""

    def choose(match):
        options = match[1].split("|")
        weights = [1 / rank for rank in range(1, len(options) + 1)]
        weights[preferred_index % len(options)] *= 2
        return rng.choices(options, weights)[0]

    while "<" in template:  # the innermost first
        template = re.sub(r"<([^<>]*)>", choose, template)
    return template


@dataclass(frozen=True)
class SyntheticSubmission:
    """One student's answers and added cells."""

    #: The lines of each function's body, with variables still marked by `$`.
    bodies: dict[str, list[str]]
    variables: dict[str, str]
    essays: dict[str, list[str]]
    #: The id and text of each added cell.
    added: list[tuple[str, str]] = field(default_factory=list)
    #: For each wrong function, the digest of its results.
    wrong: dict[str, str] = field(default_factory=dict)

    @property
    def answers(self):
        found = {name: " ".join(sentences) for name, sentences in self.essays.items()}
        for signature, lines in self.bodies.items():
            body = re.sub(r"\$(\w+)", lambda name: self.variables[name[1]], "\n    ".join(lines))
            found[_get_function_name(signature)] = f"def {signature}:\n    {body}"
        return found


def generate_submission(rng):
    """Generate one student's submission, independently of any other student's."""
    style = rng.choices(range(3), [5, 4, 1])[0]  # one line, steps or loops
    preferred_index = rng.choices(range(4), [4, 3, 2, 1])[0]
    comments, mistake_rate = rng.choice([0, 0, 0.3, 0.9]), rng.choice([0, 0, 0.1, 0.2, 0.5])
    bodies, wrong = {}, {}
    for signature, templates in FUNCTIONS.items():
        template_index = (
            min(style, len(templates) - 1) if rng.random() < 0.6 else rng.randrange(len(templates))
        )
        bodies[signature] = _expand_template(templates[template_index], rng, preferred_index).split(
            "\n"
        )
        if rng.random() < comments:
            bodies[signature].insert(0, _expand_template(COMMENT, rng, preferred_index))
        if rng.random() < mistake_rate:  # a few mistakes are common, and many are rare
            offset = int(rng.paretovariate(0.7))
            bodies[signature][-1] += f" - {offset}"
            wrong[_get_function_name(signature)] = f"slip {offset}"
    quotes_slides = rng.random() < 0.15
    essays = {}
    for name, points in ESSAYS.items():
        selected_points = [point for point in points if rng.random() < 0.8] or points[:1]
        essays[name] = [
            f"{_expand_template(OPENINGS, rng)}{_expand_template(point, rng, preferred_index)}."
            for point in selected_points
        ]
        if rng.random() < (0.7 if quotes_slides else 0.03):
            essays[name].append(SLIDE_SENTENCES[name])
    variables = {key: rng.choice(names) for key, names in VARIABLES.items()}
    added = [
        (_generate_cell_id(rng), _expand_template(SCRATCH, rng))
        for _ in range(rng.choice([0, 0, 1, 3]))
    ]
    return SyntheticSubmission(bodies, variables, essays, added, wrong)


def _generate_cell_id(rng):
    return f"{rng.getrandbits(32):08x}"


def paste_answers(submission, rng):
    """The same answers in a notebook of one's own, so that no cell's id gives them away."""
    return replace(submission, added=[])


def rename_variables(submission, rng):
    names = {key: f"my_{key}{rng.randrange(10)}" for key in submission.variables}
    return replace(paste_answers(submission, rng), variables=names)


def reorder_statements(submission, rng):
    """Sentences are shuffled, and so are neighbouring assignments that do not need each other."""
    bodies = {}
    for signature, original in submission.bodies.items():
        lines = bodies[signature] = list(original)
        for index in range(len(lines) - 1):
            first, second = (re.match(r"(\$\w+) = ", line) for line in lines[index : index + 2])
            if first and second and first[1] not in lines[index + 1]:
                lines[index], lines[index + 1] = lines[index + 1], lines[index]
    essays = {
        name: rng.sample(sentences, len(sentences)) for name, sentences in submission.essays.items()
    }
    return replace(paste_answers(submission, rng), bodies=bodies, essays=essays)


def reword_text(submission, rng, fraction=0.25):
    """Comments are dropped, and this share of the words are replaced or dropped."""

    def changed(word):
        return rng.choice([*REPLACEMENT_WORDS, *[""] * 9]) if rng.random() < fraction else word[0]

    essays = {
        name: [re.sub(r"\w+", changed, sentence) for sentence in sentences]
        for name, sentences in submission.essays.items()
    }
    bodies = {
        signature: [line for line in lines if not line.startswith("#")]
        for signature, lines in submission.bodies.items()
    }
    return replace(paste_answers(submission, rng), bodies=bodies, essays=essays)


def apply_all_disguises(submission, rng):
    return reword_text(reorder_statements(rename_variables(submission, rng), rng), rng)


def copy_code_only(submission, rng):
    """The code is disguised, and the written answers are the copier's own."""
    return replace(apply_all_disguises(submission, rng), essays=generate_submission(rng).essays)


DISGUISES = (
    paste_answers,
    rename_variables,
    reorder_statements,
    reword_text,
    apply_all_disguises,
    copy_code_only,
)
SOLUTION = generate_submission(random.Random("model"))


def _generate_cells():
    yield make_markdown_cell("# Synthetic\n\nEight short functions and three explanations.")
    yield make_cell("import numpy as np\nfrom sklearn.base import clone")
    for signature in FUNCTIONS:
        name = _get_function_name(signature)
        yield make_markdown_cell(f"## The function {name}\n\nWrite `{signature}`.")
        yield make_answer_cell(
            name, format_solution_function(signature, SOLUTION.answers[name].partition("\n    ")[2])
        )
        yield make_test_cell(f"{name}-test", 2, format_hidden_region(f"assert callable({name})"))
    for name in ESSAYS:
        yield make_markdown_cell(f"## On {name}\n\nExplain what you saw.")
        yield make_written_cell(name, 3, SOLUTION.answers[name])


CELLS = list(_generate_cells())


def generate_class(size, seed, copies=2):
    """A class by student, and the disguise of each planted pair: `copies` of each disguise."""
    rng = random.Random(seed)
    students = [f"s{number:05}" for number in range(size)]
    submissions = {student: generate_submission(rng) for student in students}
    involved = rng.sample(students, 2 * copies * len(DISGUISES))
    planted = {}
    for disguise in DISGUISES * copies:
        author, copier = involved.pop(), involved.pop()
        submissions[copier] = disguise(submissions[author], rng)
        planted[frozenset({author, copier})] = disguise.__name__
    return submissions, planted


def serialize_submission(source_notebook, submission):
    tree = json.loads(source_notebook.fill_answers(submission.answers))
    tree["cells"] += [make_cell(text) | {"id": cell_id} for cell_id, text in submission.added]
    return json.dumps(tree, indent=1).encode()


def write_submissions(course, assignment, submissions):
    """Write `submissions` to `course`, and return the grades that grading them would give."""
    [source_notebook] = assignment.source_notebooks
    grades = []
    for student, submission in submissions.items():
        course.write_file(
            f"submitted/{student}/hw/hw.ipynb", serialize_submission(source_notebook, submission)
        )
        cell_grades = []
        for question in assignment.questions:
            if digest := submission.wrong.get(question.name):
                failed = (CheckResult(1, False, failure_signature=digest),)
                cell_grades.append(
                    CellGrade(question, question.tests[0], 0, None, None, checks=failed)
                )
        grades.append(
            StudentGrade(
                student, "", SubmissionStatus.GRADED, (), tuple(cell_grades), {}, 0, None, "1"
            )
        )
    return grades
