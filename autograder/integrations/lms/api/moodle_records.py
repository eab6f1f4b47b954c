"""The parts of Moodle's JSON responses that `moodle` reads, under Moodle's own field names."""

import html
from typing import Annotated

import msgspec

#: Seconds since the epoch, before the year 9000.
type UnixTime = Annotated[int, msgspec.Meta(ge=0, lt=220_000_000_000)]


class MoodleException(msgspec.Struct):
    errorcode: str
    #: The REST server sets the first, and the scripts for files set the second.
    message: str = ""
    error: str = ""


class MoodleWarning(msgspec.Struct):
    warningcode: str
    message: str


class MoodleConfig(msgspec.Struct):
    plugin: str
    subtype: str
    name: str


class MoodleAssignment(msgspec.Struct):
    id: int
    cmid: int
    name: str
    grade: float
    duedate: UnixTime
    teamsubmission: int
    blindmarking: int
    revealidentities: int
    markingworkflow: int
    #: Only the enabled plug-ins have entries.
    configs: list[MoodleConfig]
    #: Added in Moodle 5.0.
    gradepenalty: int = 0

    def __post_init__(self) -> None:
        self.name = html.unescape(self.name)  # names are escaped even if raw text is requested


class MoodleCourse(msgspec.Struct):
    assignments: list[MoodleAssignment]


class MoodleCourseList(msgspec.Struct):
    courses: list[MoodleCourse]
    warnings: list[MoodleWarning] = []


class MoodleGradingArea(msgspec.Struct):
    method: str | None = None


class MoodleModule(msgspec.Struct):
    #: Only a user who can edit the activity receives this.
    advancedgrading: list[MoodleGradingArea] | None = None


class MoodleModuleResponse(msgspec.Struct):
    cm: MoodleModule


class MoodleParticipant(msgspec.Struct):
    """The site's privacy settings decide which of the names and ids are present."""

    id: int
    fullname: str
    firstname: str = ""
    lastname: str = ""
    username: str | None = None
    idnumber: str | None = None
    email: str | None = None
    groupid: int = 0
    groupname: str = ""
    #: Only from `mod_assign_get_participant`. It includes overrides, but not an extension.
    duedate: UnixTime | None = None

    def __post_init__(self) -> None:
        self.groupname = html.unescape(self.groupname)


class MoodleFile(msgspec.Struct):
    filename: str
    filepath: str
    filesize: int
    fileurl: str
    timemodified: int = 0


class MoodleFileArea(msgspec.Struct):
    files: list[MoodleFile] = []


class MoodleEditorField(msgspec.Struct):
    text: str
    format: int


class MoodlePlugin(msgspec.Struct):
    type: str
    fileareas: list[MoodleFileArea] = []
    editorfields: list[MoodleEditorField] = []


class MoodleSubmission(msgspec.Struct):
    userid: int
    groupid: int
    attemptnumber: int
    timemodified: UnixTime
    status: str
    plugins: list[MoodlePlugin] = []


class MoodleUserFlags(msgspec.Struct):
    userid: int
    extensionduedate: UnixTime


class MoodleAssignmentRows(msgspec.Struct):
    submissions: list[MoodleSubmission] = []
    userflags: list[MoodleUserFlags] = []


class MoodleAssignmentList(msgspec.Struct):
    assignments: list[MoodleAssignmentRows]
    warnings: list[MoodleWarning] = []


class MoodleGrade(msgspec.Struct):
    #: A decimal number. It is negative or empty if there is no grade.
    grade: Annotated[str, msgspec.Meta(pattern=r"^(-?[0-9]+(\.[0-9]+)?)?$")] | None = None

    @property
    def points(self) -> float | None:
        return float(self.grade) if self.grade and float(self.grade) >= 0 else None


class MoodleFeedback(msgspec.Struct):
    grade: MoodleGrade | None = None
    plugins: list[MoodlePlugin] = []


class MoodleLastAttempt(msgspec.Struct):
    submission: MoodleSubmission | None = None
    teamsubmission: MoodleSubmission | None = None


class MoodlePreviousAttempt(msgspec.Struct):
    attemptnumber: int
    submission: MoodleSubmission | None = None
    grade: MoodleGrade | None = None
    feedbackplugins: list[MoodlePlugin] = []


class MoodleSubmissionStatus(msgspec.Struct):
    lastattempt: MoodleLastAttempt = msgspec.field(default_factory=MoodleLastAttempt)
    feedback: MoodleFeedback = msgspec.field(default_factory=MoodleFeedback)
    previousattempts: list[MoodlePreviousAttempt] = []


class MoodleGradeItem(msgspec.Struct):
    cmid: int | None = None
    itemnumber: int | None = None
    #: The whole column is locked.
    locked: bool | None = None
    gradeislocked: bool | None = None
    gradeisoverridden: bool | None = None


class MoodleUserGrades(msgspec.Struct):
    userid: int
    gradeitems: list[MoodleGradeItem]


class MoodleGradeReport(msgspec.Struct):
    usergrades: list[MoodleUserGrades]


class MoodleDraftFile(msgspec.Struct):
    itemid: int = 0
    error: str = ""
    errortype: str = ""
