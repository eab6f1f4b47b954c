"""What Moodle's worksheet says of extensions, drafts and locks, and in other languages."""

from datetime import datetime

import pytest

from autograder.grades.deadlines.lateness import count_as_late
from autograder.grades.deadlines.lms_timestamps import RosterTimes
from autograder.integrations.lms import roster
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

LATE = "Submitted - 16 hours late"
EXTENDED = '"Submitted for grading - Extension granted until: Wednesday, 10 March 2027, 5:00 PM"'
#: A student who is late in spite of an extension, and one who has a draft and a locked grade.
WORKSHEETS = {
    "en": """\
Identifier,Full name,Email address,Status,Grade,Maximum grade,Grade can be changed,\
Last modified (submission),Online text,Last modified (grade)
Participant 71,Student A,a@example.edu,"Submitted for grading - 1 hour late - Extension granted \
until: Friday, March 5, 2027, 3:00 PM",,100.000,Yes,"Friday, March 5, 2027, 4:00 PM","{}",-
Participant 72,Student B,b@example.edu,Draft (not submitted),,100.000,No,\
"Thursday, March 4, 2027, 9:00 AM",,-
""",
    "fr": """\
Identifiant,Nom complet,Adresse de courriel,Statut,Évaluateur,Note,Note maximale,État du flux,\
La note peut être modifiée,Dernière modification (remise),Texte en ligne,Dernière modification
Participant71,Student A,a@example.edu,"Remis pour évaluation - 1 heure en retard - Prolongation \
accordée jusqu'au : vendredi 5 mars 2027, 15:00",,,"100,0",Non évalué,Oui,\
"vendredi 5 mars 2027, 16:00","{}",-
Participant72,Student B,b@example.edu,Brouillon (non remis),,,"100,0",Non évalué,Non,\
"jeudi 4 mars 2027, 09:00",,-
""",
    "es": """\
Identificador,Nombre completo,Dirección de correo,Estado,Calificación,Calificación máxima,\
Se puede cambiar,Última modificación (entrega),Texto en línea,Última modificación (calificación)
Participante71,Student A,a@example.edu,"Enviado para calificar - 1 hora después - Prórroga hasta \
viernes, 5 de marzo de 2027, 15:00",,100,Sí,"viernes, 5 de marzo de 2027, 16:00","{}",-
Participante72,Student B,b@example.edu,Borrador (no enviado),,100,No,\
"jueves, 4 de marzo de 2027, 09:00",,-
""",
}


def fill_sheet(graded_course, text, *options, exit_code=0):
    return invoke_cli(
        graded_course,
        "export",
        "hw",
        "--roster",
        graded_course.write_file("sheet.csv", text),
        *options,
        exit_code=exit_code,
    )


@pytest.fixture
def graded_course(course):
    course.write_config(DEADLINE_CONFIG)
    import_download(course, DOWNLOAD_NAMES["moodle"], make_sheet("moodle"))
    store_scores(course)
    return course


@pytest.mark.parametrize("language", WORKSHEETS)
def test_worksheet_parses_identically_in_each_language(tmp_path, language):
    essay = "\nname,id\n" + "word, " * 24_000
    (tmp_path / "sheet.csv").write_text(WORKSHEETS[language].format(essay), "utf-8")
    parsed = roster.read_roster(tmp_path / "sheet.csv")
    lms, lines = parsed.lms, list(parsed.sheet.rows)
    assert [person.keys for person in parsed.parse_people("hw").values()] == [
        ("moodle/hw:71", "email:a@example.edu"),
        ("moodle/hw:72", "email:b@example.edu"),
    ]
    assert [lms.parse_times(parsed.sheet, line) for line in lines] == [
        RosterTimes(datetime(2027, 3, 5, 16), True, extension=datetime(2027, 3, 5, 15)),
        RosterTimes(datetime(2027, 3, 4, 9), False, is_draft=True),
    ]
    assert [lms.is_locked(parsed.sheet, line) for line in lines] == [False, True]
    [column] = lms.find_grade_columns(parsed.sheet)
    assert lms.parse_grade(column.maximum) == 100
    assert lms.format_grade("6.5", column) == ("6,5" if language == "fr" else "6.5")


def test_extension_applies_until_import_revokes_it(course):
    course.write_config(DEADLINE_CONFIG)
    assert "count for: s_b" in import_download(
        course, DOWNLOAD_NAMES["moodle"], make_sheet("moodle").replace(LATE, EXTENDED)
    )
    store_scores(course)
    import_download(course, DOWNLOAD_NAMES["moodle"])
    assert fill_sheet(course, make_sheet("moodle")).stdout == make_sheet("moodle", 7, 7, 7)
    invoke_cli(course, "import", "hw", "--roster", "sheet.csv")
    assert export_table(course)["s_b"]["total"] == "6.3"


def test_extension_granted_after_import_applies_at_export(graded_course):
    result = fill_sheet(graded_course, make_sheet("moodle").replace(LATE, EXTENDED))
    assert result.stdout == make_sheet("moodle", 7, 7, 7).replace(LATE, EXTENDED)
    assert "upload this worksheet first" in result.stderr


def test_worksheet_of_other_assignment_grants_no_extension(graded_course):
    other = make_sheet("moodle").replace(LATE, EXTENDED).replace("Participant 7", "Participant 8")
    fill_sheet(graded_course, other, exit_code=2)
    assert export_table(graded_course)["s_b"]["total"] == "6.3"


def test_disputed_lateness_needs_review(graded_course):
    on_time = make_sheet("moodle").replace(LATE, "Submitted")
    result = fill_sheet(graded_course, on_time, exit_code=1)
    assert result.stdout == make_sheet("moodle", 7, "", 7).replace(LATE, "Submitted")
    assert "s_b: review. Late by 16 h" in result.stderr
    with graded_course.open_gradebook() as gradebook:
        assert not gradebook.find_submission("hw", "s_b").late_submission_penalty
    graded_course.write_config(DEADLINE_CONFIG + "c.Deadlines.overrule_lms = True")
    assert export_table(graded_course)["s_b"]["total"] == "6.3"
    graded_course.write_config(DEADLINE_CONFIG + "c.Deadlines.percent_per_day = 0")
    assert export_table(graded_course)["s_b"]["total"] == "7"


def test_count_as_late_survives_import_and_export_until_resubmission(graded_course):
    worksheet = make_sheet("moodle").replace(LATE, "Submitted")
    import_download(graded_course, DOWNLOAD_NAMES["moodle"], worksheet)
    assert export_table(graded_course)["s_b"]["status"] == "review"
    count_as_late(graded_course.assignment, "s_b")
    for roster_text in (worksheet, None):
        import_download(graded_course, DOWNLOAD_NAMES["moodle"], roster_text)
        assert export_table(graded_course)["s_b"]["total"] == "6.3"
    assert ",6.3,7.00," in fill_sheet(graded_course, worksheet).stdout

    resubmission = {DOWNLOAD_NAMES["moodle"][1]: "new"}
    import_download(graded_course, resubmission, worksheet.replace("9:00 AM", "9:30 AM"))
    store_scores(graded_course)
    assert export_table(graded_course)["s_b"]["status"] == "review"


def test_drafts_and_unpostable_rows_are_reported(graded_course):
    def modify_rows(text):
        text = text.replace("b@example.edu," + LATE, "b@example.edu,Draft (not submitted) - 1 late")
        return text.replace('Yes,"Friday', 'No,"Friday')

    with graded_course.open_gradebook() as gradebook:
        gradebook.find_grade("why", "hw", "hw", "s_c").extra_credit = 1
        gradebook.db.commit()
    result = fill_sheet(graded_course, modify_rows(make_sheet("moodle")), exit_code=1)
    assert result.stdout == modify_rows(make_sheet("moodle", "", 6.3, ""))
    assert "s_a: the grade is locked" in result.stderr
    assert "s_b's grade is for a draft" in result.stderr
    assert "s_c: the LMS would skip a grade above its maximum; the total is 8" in result.stderr


def test_maximum_with_three_decimals_is_not_thousands(graded_course):
    result = fill_sheet(graded_course, make_sheet("moodle").replace("7.00", "100.000"), "--scale")
    assert result.stdout == make_sheet("moodle", 100, 90, 100).replace("7.00", "100.000")
    assert (
        "no maximum"
        in fill_sheet(graded_course, make_sheet("moodle").replace("7.00", ""), exit_code=2).stderr
    )


def test_resubmitted_row_is_not_posted(graded_course):
    result = fill_sheet(
        graded_course, make_sheet("moodle").replace("4:30 PM", "4:50 PM"), exit_code=1
    )
    assert result.stdout == make_sheet("moodle", 7, 6.3, "").replace("4:30 PM", "4:50 PM")
    assert "s_c: the sheet shows a later submission" in result.stderr
