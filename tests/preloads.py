"""What `tests.commands` does once, so that each of its forks need not: imports and templates."""

import gc
from importlib import import_module

from autograder.startup import configure_interpreter
lazy from autograder.reporting.pages.templates import ENVIRONMENT

MODULES = (
    "alembic.runtime.migration",
    "alembic.script",
    "autograder.batch.coordinator",
    "autograder.cli.display",
    "autograder.integrations.nbgrader.plugin",
    "autograder.reporting.feedback.page",
    "autograder.reporting.feedback.typesetting",
    "autograder.reporting.report",
    "sqlalchemy.dialects.sqlite",
)

configure_interpreter()
for module in MODULES:
    import_module(module)
for template in ENVIRONMENT.list_templates(extensions=["html", "css", "js"]):
    ENVIRONMENT.get_template(template)
gc.freeze()  # or a collection in a fork would touch, and so copy, every page
