"""What the reports on baskets and on numeric tables share: saving, and the page's frame."""

import html
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple
lazy from importlib.metadata import version

lazy import jinja2

from arhide.errors import Option
from arhide.evaluation.formatting import format_count, format_percent
from arhide.io.output import check_outputs, write_output
from arhide.io.serialization import encode_json, is_html_path
from arhide.io.source import PathLike

# "told" is the JSON value for rules that are hidden, but that a recipient can still identify.
type VerdictLevel = Literal["safe", "told", "unsafe"]

# Settings that the page lists separately, because they are not options or are not typed as given.
_NON_OPTION_SETTINGS = ("keep", "original", "release")


class Verdict(NamedTuple):
    """Whether a release can be shared, as a level and as one sentence."""

    level: VerdictLevel
    headline: str


class BaseReport(ABC):
    """A report that can be saved as JSON or HTML, and displayed in a notebook."""

    @property
    @abstractmethod
    def verdict(self) -> Verdict:
        """Whether the release can be shared."""

    @property
    @abstractmethod
    def key_metrics(self) -> Mapping[str, str]:
        """The few formatted values at the top of the page, by their labels."""

    @property
    @abstractmethod
    def input_paths(self) -> Sequence[PathLike | None]:
        """The files that the report describes, which `save` must not overwrite."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Return the JSON report as a new dictionary."""

    @abstractmethod
    def to_html(self) -> str:
        """Return the report as a page that needs no script and no network."""

    def serialize(self, path: PathLike) -> bytes:
        """Return the content that `save` writes to `path`, before any compression."""
        if is_html_path(path):
            # A file name in the report can contain surrogates, which UTF-8 cannot encode.
            return self.to_html().encode(errors="backslashreplace")
        return encode_json(self.to_dict())

    def save(self, path: PathLike) -> None:
        """Write the report to a file that only its owner can read.

        Parameters
        ----------
        path
            The file to write: an HTML page if its name ends in `.html`, and otherwise JSON.

        Raises
        ------
        InputError
            If `path` is one of the files that the report describes.
        """
        check_outputs([path], [name for name in self.input_paths if name != "-"])
        write_output(path, [self.serialize(path)], private=True)

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><td>{html.escape(value)}</td><th style='text-align: left'>"
            f"{html.escape(label)}</th></tr>"
            for label, value in self.key_metrics.items()
        )
        return f"<p><b>{html.escape(self.verdict.headline)}</b></p><table>{rows}</table>"


def render_page(package: str, template_name: str, **context: Any) -> str:
    """Render a template of `package` that extends frame.html.

    `context` must include the `verdict` and the `key_metrics`, which the frame displays.
    """
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(
            [jinja2.PackageLoader(name, ".") for name in (package, "arhide.evaluation.rendering")]
        ),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": format_percent,
        "count": format_count,
        "number": "{:,}".format,
        "options": _format_options,
        "version": version,
    }
    return environment.get_template(template_name).render(context)


def _format_options(settings: Mapping[str, Any]) -> Iterator[str]:
    """Yield the command-line options that reproduce `settings`, quoted for a shell.

    >>> list(_format_options({"carry": ["date", "shop name"], "header": False, "seed": None}))
    ['--carry date', "--carry 'shop name'", '--no-header']
    """
    for name, value in settings.items():
        if name in _NON_OPTION_SETTINGS or name.endswith("_sha256"):
            continue
        if isinstance(value, Mapping):
            yield from _format_options(value)
        elif value is not None and (value is not False or name == "header"):  # --no-header exists
            values = value if isinstance(value, list | tuple) else [value]
            yield from (Option(name, element).render("cli") for element in values)
