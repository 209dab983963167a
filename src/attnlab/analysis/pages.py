"""Self-contained HTML pages. Everything that goes into one is escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader

from attnlab.terminal import number


def render(template: str, **values: Any) -> str:
    pages = Environment(loader=PackageLoader("attnlab.analysis"), autoescape=True, trim_blocks=True)
    pages.filters["cell"] = lambda value: value if isinstance(value, str) else number(value)
    return pages.get_template(template).render(values)
