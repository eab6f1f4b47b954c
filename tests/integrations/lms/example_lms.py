"""Chalk, a fictional LMS: `chalk~101~20270305T1600~hw.ipynb`, and its grade sheet."""

import re
from datetime import datetime

from autograder.integrations.lms.identity import Person, make_key
from autograder.integrations.lms.interface import GradeColumn, Lms, LmsAttempt

#: "HW out of 7"
GRADE_HEADING = re.compile(r"(?P<title>.+) out of (?P<maximum>\d+)")


class Chalk(Lms):
    title = "Chalk"
    pattern = re.compile(r"chalk~(?P<number>\d+)~(?P<when>\d{8}T\d{4})~(?P<file>.+)")
    sheet_rank = 0
    number_headings = ("chalknumber",)

    def parse_attempts(self, files, context):
        for file in files:
            number, when = file.match.group("number", "when")
            yield LmsAttempt(
                Person([make_key("lms", number)], proposed_id=number),
                [(file.path, file.entry)],
                raw_timestamp=when,
                submitted_at=datetime.fromisoformat(when),
                feedback_prefix=f"return~{number}~",
            )

    def is_own_sheet(self, sheet):
        return "chalknumber" in sheet.headings

    def find_grade_columns(self, sheet):
        return [
            GradeColumn(index, match["title"], match["maximum"])
            for index, match in sheet.match_headings(GRADE_HEADING).items()
        ]


LMS = Chalk()
