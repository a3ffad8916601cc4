"""Errors, and messages that are rendered either for the command line or for Python."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from string.templatelib import Interpolation, Template, convert
from typing import Literal, NoReturn
lazy import difflib
lazy import shlex

type Interface = Literal["cli", "python"]
type MessageLike = str | Template | Message

# These keywords take a list, and their flags take one element at a time.
_SINGULAR_FLAGS = frozendict(methods="method", rules="rule", templates="template")
_MIN_NAME_SIMILARITY = 0.5
_MAX_NAME_LENGTH = 40


@dataclass(frozen=True)
class Option:
    """A parameter that a message names, by its Python keyword, with or without a value.

    >>> option = Option("layout", "one-hot")
    >>> option.render("cli"), option.render("python")
    ('--layout one-hot', 'layout="one-hot"')
    >>> Option("header", False).render("cli"), Option("carry", ["date", "unit price"]).render("cli")
    ('--no-header', "--carry date --carry 'unit price'")
    """

    keyword: str
    value: object = None
    flag: str = ""  # the name on the command line, if it differs from the keyword in one command

    def render(self, interface: Interface) -> str:
        """Return the option as a user of `interface` would type it."""
        if interface == "python":
            has_value = self.value is not None
            return f"{self.keyword}={_to_literal(self.value)}" if has_value else f"`{self.keyword}`"
        name = self.flag or _SINGULAR_FLAGS.get(self.keyword, self.keyword).replace("_", "-")
        if self.value is None or isinstance(self.value, bool):
            return f"--no-{name}" if self.value is False else f"--{name}"
        values = self.value if isinstance(self.value, list | tuple) else [self.value]
        return " ".join(f"--{name} {shlex.quote(str(value))}" for value in values)

    def __format__(self, format_spec: str) -> NoReturn:
        raise TypeError("an Option belongs in a t-string; an f-string would fix its interface")


class Message:
    """Text that keeps its options as values until it is rendered.

    The arguments are concatenated. A t-string can interpolate options and other messages. Any
    other value is formatted as in an f-string, so user data is never taken for an option.

    >>> message = Message(t'"--x" has {1200:,} rows. Use {Option("max_length", 2)}.')
    >>> print(message.render("cli"))
    "--x" has 1,200 rows. Use --max-length 2.
    >>> print(message)
    "--x" has 1,200 rows. Use max_length=2.
    """

    def __init__(self, *sources: MessageLike | Option) -> None:
        self.parts: tuple[str | Option, ...] = tuple(
            part for source in sources for part in _flatten(source) if part != ""
        )

    @property
    def options(self) -> list[Option]:
        return [part for part in self.parts if isinstance(part, Option)]

    def render(self, interface: Interface) -> str:
        """Return the text, with each option as a user of `interface` would type it."""
        return "".join(
            part if isinstance(part, str) else part.render(interface) for part in self.parts
        )

    def __str__(self) -> str:
        return self.render("python")

    def __repr__(self) -> str:
        return repr(str(self))

    def __bool__(self) -> bool:
        return bool(self.parts)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Message) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __format__(self, format_spec: str) -> NoReturn:
        raise TypeError("a Message belongs in a t-string; an f-string would fix its interface")


class ArhideError(Exception):
    """The base of every error that a user can act on.

    Parameters
    ----------
    cause : str, t-string or Message
        What is wrong, with the parameters and values involved.
    suggestion : str, t-string or Message, optional
        The next step, as a sentence.

    Examples
    --------
    >>> error = InputError("the rule is weak.", t"Pass {Option('allow_weak', True)}.")
    >>> error.message
    'the rule is weak. Pass --allow-weak.'
    >>> str(error)
    'the rule is weak. Pass allow_weak=True.'
    """

    def __init__(self, cause: MessageLike, suggestion: MessageLike = "") -> None:
        self.cause, self.suggestion = Message(cause), Message(suggestion)
        super().__init__(self.cause, self.suggestion)

    @property
    def message(self) -> str:
        """The text with command-line flags. `str(error)` has Python keywords instead."""
        return self.render("cli")

    def render(self, interface: Interface) -> str:
        """Return the cause and the suggestion, for a user of `interface`."""
        return join_messages(" ", filter(None, [self.cause, self.suggestion])).render(interface)

    def __str__(self) -> str:
        return self.render("python")


class InputError(ArhideError):
    """The data, the rules or the options are invalid."""


class LimitError(InputError):
    """The job exceeds a documented limit."""


class UnsupportedError(InputError):
    """The method or the layout does not support a rule shape or an option."""


class HidingError(ArhideError):
    """A sensitive rule is still strong, or another requirement failed, so there is no release."""


def join_messages(separator: str, messages: Iterable[MessageLike | Option]) -> Message:
    """Concatenate `messages` with `separator` between them, like `str.join`."""
    return Message(*[part for message in messages for part in (separator, message)][1:])


def join_options(options: Mapping[str, object]) -> Message:
    """Return the options of a mapping from keyword to value, to be used together.

    >>> join_options({"layout": "long", "item_column": "sku"}).render("cli")
    '--layout long and --item-column sku'
    """
    return join_messages(" and ", (Option(keyword, value) for keyword, value in options.items()))


def suggest_name(raw_value: str, names: Iterable[str]) -> str:
    """Return a sentence that offers the name most similar to `raw_value`, or "" if none is similar.

    >>> suggest_name("Whole Mlk", ["butter", "whole milk"])
    ' Did you mean "whole milk"?'
    """
    names_by_folded = {name.casefold(): name for name in names}
    matches = difflib.get_close_matches(
        raw_value.casefold(), names_by_folded, n=1, cutoff=_MIN_NAME_SIMILARITY
    )
    return f' Did you mean "{names_by_folded[matches[0]]}"?' if matches else ""


def format_list(names: Sequence[str], max_count: int = 8) -> str:
    """Quote the first `max_count` names, and count the others.

    >>> format_list(["a", "b", "c"], max_count=2)
    '"a", "b" and 1 more'
    """
    text = ", ".join(f'"{name[:_MAX_NAME_LENGTH]}"' for name in names[:max_count])
    return text + (f" and {len(names) - max_count:,} more" if len(names) > max_count else "")


def _flatten(source: object) -> Iterable[str | Option]:
    match source:
        case Message():
            return source.parts
        case Template():
            return [part for element in source for part in _flatten(element)]
        case Interpolation(value=Option() | Message() | Template() as value):
            return _flatten(value)
        case Interpolation(value=value, conversion=conversion, format_spec=format_spec):
            return [format(convert(value, conversion), format_spec)]
        case _:
            return [source if isinstance(source, Option) else str(source)]


def _to_literal(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_to_literal, value))}]"
    is_plain_text = isinstance(value, str) and value.isprintable() and not {*value} & {*'"\\'}
    return f'"{value}"' if is_plain_text else repr(value)
