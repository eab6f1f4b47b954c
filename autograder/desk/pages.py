"""The desk's URLs and its Jinja environment."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlencode

import jinja2
from markupsafe import Markup

from autograder.desk.workspace import MarkingTarget
from autograder.reporting import sanitize
from autograder.reporting.feedback import typesetting
from autograder.reporting.messages import formatting
from autograder.reporting.pages import templates


@dataclass(frozen=True)
class DeskUrls:
    """Builds the URLs of the desk's pages for one assignment."""

    #: The Jupyter server's base URL, with a trailing slash: for example "/user/ta/" on a hub.
    base_url: str
    assignment_name: str = ""

    @property
    def home(self) -> str:
        return f"{self.base_url}desk"

    def get_overview_url(self, assignment_name: str = "") -> str:
        """Return the overview's URL for `assignment_name`, by default the current one."""
        return f"{self.home}/{quote(assignment_name or self.assignment_name, safe='')}"

    def get_page_url(
        self, page: str, target: MarkingTarget | None = None, **query: str | None
    ) -> str:
        """Return the URL of `page`, with `target` and the non-empty `query` as parameters."""
        if target:
            query = {"notebook": target.address.notebook, "cell": target.address.cell} | query
        query_string = urlencode({name: value for name, value in query.items() if value})
        return f"{self.get_overview_url()}/{page}" + (f"?{query_string}" if query_string else "")


def _render_markdown(markdown: str) -> Markup:
    """Render staff's `markdown` and mathematics as sanitized HTML that loads no remote image."""
    return sanitize.sanitize_html(typesetting.render_rich_text(markdown, "text/markdown"))


_ENVIRONMENT = templates.ENVIRONMENT.overlay(
    loader=jinja2.ChoiceLoader(
        [
            jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
            jinja2.FileSystemLoader(Path(templates.__file__).parents[1]),
        ]
    )
)


def render_page(template: str, urls: DeskUrls, **context: object) -> str:
    """Render the desk's `template` with `context`. Unpaired surrogates are replaced."""
    helpers = {
        "urls": urls,
        "render_markdown": _render_markdown,
        "format_deadline_terms": formatting.format_deadline_terms,
        "render_code": typesetting.render_rich_text,
    }
    page = _ENVIRONMENT.get_template(template).render(helpers | context)
    return page.encode(errors="replace").decode()  # JSON can hold half of a surrogate pair
