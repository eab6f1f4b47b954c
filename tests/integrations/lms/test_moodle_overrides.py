"""Moodle's due date overrides, and its handling of a grade of 0."""

import pytest

from tests.integrations.lms.helpers import (
    DEADLINE_CONFIG,
    DOWNLOAD_NAMES,
    export_table,
    import_download,
    invoke_cli,
    make_sheet,
    store_scores,
)

pytestmark = pytest.mark.slow

HEADERS = {
    "en": "Identifier,Full name,Email address,Status,Allow submissions from,Due date,Cut-off date,"
    "Grade,Maximum Grade,Grade can be changed,Last modified (submission),Last modified (grade)\n",
    "fi": "Tunniste,Nimi,Osoite,Tila,Alkaa,Palautus,Viimeinen,Arvio,Enintään,Voi,Jätetty,Aika\n",
}
#: Student A is one hour past an override, and Student B one hour past the class's due date.
ROWS = """\
Participant 71,Student A,a@example.edu,Submitted - 1 hour late,{opens},"7 March 2027, 5:00 PM",,,\
7.00,Yes,"7 March 2027, 6:00 PM",-
Participant 72,Student B,b@example.edu,Submitted - 1 hour late,{opens},"{due}",,,\
7.00,Yes,"5 March 2027, 6:00 PM",-
"""


def make_worksheet(language="en", opens="", due="5 March 2027, 5:00 PM"):
    return HEADERS[language] + ROWS.format(opens=opens, due=due)


def get_totals(course):
    return [row["total"] for row in export_table(course).values()]


@pytest.mark.parametrize("opens", ["", "1 March 2027 9:00"])
@pytest.mark.parametrize("language", HEADERS)
def test_lateness_uses_student_due_date(course, language, opens):
    course.write_config(DEADLINE_CONFIG)
    output = import_download(course, DOWNLOAD_NAMES["moodle"][:2], make_worksheet(language, opens))
    assert "count for: a@example.edu." in output
    store_scores(course)
    assert get_totals(course) == ["6.3", "6.3"]


def test_overrule_lms_keeps_only_overrides(course):
    course.write_config(DEADLINE_CONFIG + "c.Deadlines.overrule_lms = True")
    import_download(
        course, DOWNLOAD_NAMES["moodle"][:2], make_worksheet(due="6 March 2027, 5:00 PM")
    )
    store_scores(course)
    assert get_totals(course) == ["6.3", "6.3"]


def test_export_with_older_worksheet_keeps_override(course):
    course.write_config(DEADLINE_CONFIG)
    import_download(course, DOWNLOAD_NAMES["moodle"][:2], make_worksheet())
    store_scores(course)
    older = make_worksheet().replace("7 March 2027, 5", "5 March 2027, 5")
    invoke_cli(course, "export", "hw", "--roster", course.write_file("older.csv", older))
    assert get_totals(course) == ["6.3", "6.3"]


def test_new_zero_grades_are_written_and_reported(course):
    import_download(course, DOWNLOAD_NAMES["moodle"], make_sheet("moodle"))
    store_scores(course)
    for student_id in ("s_a", "s_b"):
        for cell_name in ("double-test", "square-test", "why"):
            course.set_manual_grade(student_id, cell_name, 0)
    worksheet = course.write_file("sheet.csv", make_sheet("moodle", "", "0.00", ""))
    result = invoke_cli(course, "export", "hw", "--roster", worksheet)
    assert result.stdout == make_sheet("moodle", 0, 0, 7)
    assert "skips a grade of 0. Enter it in Moodle for: s_a." in result.stderr
