# The course's settings. docs/settings.md in the kit lists them all.
from pathlib import Path

from autograder import plug_in

c = get_config()

c.CourseDirectory.course_id = "ml"
c.CourseDirectory.root = str(Path(__file__).resolve().parent)
c.CourseDirectory.solution_directory = "solutions"

# Chooses every student's numbers. Change it for a new term, and run `autograder build`.
c.Autograder.variant_seed = 0

# Limits on a student's code.
c.Execute.timeout = 30  # seconds for one cell
c.Autograder.notebook_timeout = 600  # seconds for one notebook
c.Autograder.question_timeouts = {}  # for instance {"degree_sweep": 60}
c.Autograder.memory_mb = 2048
c.Autograder.disk_mb = 512
c.Autograder.processes = 64
c.Autograder.output_kb = 100  # printed text kept from one cell

# Deadlines, if you want them. Extensions and excusals can also go in allowances.csv.
# c.Deadlines.timezone = "America/New_York"
# c.Deadlines.due = {"ps1-distances": "2027-03-05 17:00"}
# c.Deadlines.grace_minutes = 15
# c.Deadlines.percent_per_day = 10  # or {"ps1-distances": 20, "*": 10}
# c.Deadlines.cutoff = "5 days"
# c.Deadlines.slip_days = 3
# c.Deadlines.extensions = {"ps1-distances": {"s001": "2 days"}}

# The course in Canvas or Moodle, for `autograder pull` and `push`. Never put the token here.
# c.LmsSite.course_url = "https://canvas.example.edu/courses/123"

# nbgrader's own commands, and the formgrader's buttons, use the kit's pipeline.
plug_in(c)
