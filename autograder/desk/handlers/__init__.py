"""The desk's routes. No GET request changes the gradebook."""

from autograder.desk.handlers import course, documents, marking
from autograder.desk.handlers.base import DeskHandler

_ASSIGNMENT = "/desk/([^/]+)"

ROUTES: list[tuple[str, type[DeskHandler]]] = [
    ("/desk/?", course.HomeHandler),
    (f"{_ASSIGNMENT}/?", course.OverviewHandler),
    (f"{_ASSIGNMENT}/class", course.ClassSectionHandler),
    (f"{_ASSIGNMENT}/student", course.StudentHandler),
    (f"{_ASSIGNMENT}/job", course.JobHandler),
    (f"{_ASSIGNMENT}/resolve", course.ResolveCaseHandler),
    (f"{_ASSIGNMENT}/next-case", course.NextCaseHandler),
    (f"{_ASSIGNMENT}/mark", marking.MarkingPageHandler),
    (f"{_ASSIGNMENT}/lease", marking.LeaseHandler),
    (f"{_ASSIGNMENT}/save", marking.SaveHandler),
    (f"{_ASSIGNMENT}/undo", marking.UndoHandler),
    (f"{_ASSIGNMENT}/rubric", marking.RubricHandler),
    (f"{_ASSIGNMENT}/answers", marking.AnswerListHandler),
    (f"{_ASSIGNMENT}/notebook", documents.NotebookHandler),
    (f"{_ASSIGNMENT}/image", documents.OriginalImageHandler),
    (f"{_ASSIGNMENT}/file", documents.SubmissionFileHandler),
    (f"{_ASSIGNMENT}/export", documents.ExportHandler),
    (f"{_ASSIGNMENT}/report", documents.ReportHandler),
    (f"{_ASSIGNMENT}/feedback", documents.FeedbackHandler),
    (f"{_ASSIGNMENT}/pages/(.+)", documents.GeneratedPageHandler),
]
