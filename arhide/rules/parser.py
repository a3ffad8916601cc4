"""A parser for one rule or itemset, as tools write it or as people type it.

Labels can contain spaces, commas, arrows and `#`, so the data's labels decide how a line is split.
Every possible parse is tried. An ambiguous line is rejected, because hiding the wrong rule would
release the sensitive one.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice, product

from arhide.errors import InputError
from arhide.model.rule import NamedRule
from arhide.rules.resolver import ItemResolver

type Side = tuple[str, ...]
type Parse = tuple[Side, Side]  # the antecedent, which is empty for an itemset, and the consequent

ARROW = re.compile(r"(?P<rightward>={1,2}>|-{1,2}>|[→⇒⟶⟹])|<={1,2}|<-{1,2}|[←⇐]")

_MAX_LINE_LENGTH = 10_000
_MAX_SPLIT_POINTS = 40  # arrows, or # signs, on one line; each multiplies the number of parses
_MAX_UNKNOWN_WORDS = 50  # that are examined to name an unknown item
_QUOTED = re.compile(r""""((?:[^"]|"")*+)"|'([^']*)'|“([^”]*)”""")
_DELIMITER = re.compile(r"\s*+(?:[,;]\s*+)++|\s++|$")
_CONJUNCTION = re.compile(r"(?:and|AND|[&+])\s+")
_COMMENT_START = re.compile(r"(?<!\S)#|#(?=SUP:)")
_METRICS = re.compile(r"\s\((?:conf: [^()]*|(?=[^()]*\d)[-+\d\s.,/%e]*+)\)$")
_NATIVE_METRICS = re.compile(
    r" (?:#SUP: (\d{1,12})(?: #CONF: \d\.\d{4} #LIFT: \d+\.\d{3})?|\((\d{1,12})(?:, \d\.\d{4})?\))$"
)
# An optional row number, then sets in braces, then metrics.
_ARULES_LINE = re.compile(
    r'(?:\[\d+\]|"?\d+"?)?[\s,;]*+("?)(\{.*\})\1(?:[\s,;]++(?:[-+\d.e]++|NA|Inf))*+'
)
_ARULES_SET_BOUNDARY = re.compile(r'\}"?\s+"?\{')  # a data frame of arules has no arrow here
# Weka's Apriori and FPGrowth print a count after each side.
_WEKA_LINE = re.compile(r"\d+\. (?:\[(.*)\]:|(.*)) \d+ ==> (?:\[(.*)\]:|(.*)) \d+\s+<?conf:\(.*")
_WEKA_TRUE_VALUE = re.compile(r"=(?:t|true|y|yes|1)(?=[ ,]|$)", re.IGNORECASE)
# arules and Borgelt's programs list a frequent item as a rule with an empty antecedent.
_EMPTY_ANTECEDENT = re.compile(r'[][\d\s",;]*\{\}"?\s*(?:=>\s*)?"?\{[^{]*|[^<]* <-\s+\([^()]*\)')


class RuleParser:
    """Parses rules whose words `resolver` knows.

    Text is *native* if arhide wrote it. There a label with a space is always quoted, so every
    unquoted space is a delimiter.

    >>> from arhide.layouts.indexing import build_database
    >>> parser = RuleParser(ItemResolver(build_database([["whole milk", "yogurt", "butter"]])))
    >>> print(parser.parse_rule("butter <- whole milk yogurt (1.2, 60.0)", "line 1"))
    "whole milk" yogurt ==> butter
    """

    def __init__(self, resolver: ItemResolver) -> None:
        self.resolver = resolver
        self.empty_antecedent_origins: list[str] = []  # of the rules skipped for that reason
        self._parse_side = cache(self._parse_side_uncached)

    def parse_rule(self, text: str, origin: str) -> NamedRule | None:
        """Parse a rule, or an itemset if `text` has no arrow. Return None if it is skipped."""
        text = text.strip()
        _check_length(text, origin)
        if parses := self.list_parses(text):
            return _build_unambiguous_rule(parses, origin)
        if _EMPTY_ANTECEDENT.fullmatch(text):
            self.empty_antecedent_origins.append(origin)
        else:
            self._report_unknown_item(text, origin)
        return None

    def parse_sides(
        self, antecedent: str | None, consequent: str, origin: str, *, is_native: bool = False
    ) -> NamedRule | None:
        """Parse a rule from two cells, or an itemset if `antecedent` is None."""
        _check_length((antecedent or "") + consequent, origin)
        antecedents = [()] if antecedent is None else self._parse_side(antecedent, is_native)
        if parses := list(product(antecedents, self._parse_side(consequent, is_native))):
            return _build_unambiguous_rule(parses, origin)
        if antecedent == "" or not consequent:
            raise InputError(f"{origin}: this row has no rule. Complete it, or delete it.")
        if antecedent == "{}":
            self.empty_antecedent_origins.append(origin)
        else:
            text = consequent if antecedent is None else f"{antecedent} ==> {consequent}"
            self._report_unknown_item(text, origin)
        return None

    def starts_with_item(self, text: str) -> bool:
        """Return whether `text` starts with an item or group, not counting patterns."""
        return any("*" not in label for label, _ in self._match_items(text, 0, is_native=False))

    def list_parses(self, text: str) -> list[Parse]:
        """Return the distinct parses of a line. It is native if it ends in the correct count."""
        bodies = _strip_annotations(text)
        parses = _deduplicate(parse for body in bodies for parse in self._split_rule(body))
        if len(parses) != 1 and (metrics := _NATIVE_METRICS.search(text)):
            count = int(metrics[1] or metrics[2])
            for parse in self._split_rule(text[: metrics.start()], is_native=True):
                if self.resolver.count_itemset(parse[0] + parse[1]) == count:
                    return _deduplicate([parse, *self._split_rule(text)])
        return parses

    def _split_rule(self, text: str, *, is_native: bool = False) -> Iterator[Parse]:
        """Yield the parses of `text` as a rule, split at each arrow, and as an itemset."""
        for arrow in islice(ARROW.finditer(text), _MAX_SPLIT_POINTS):
            before = self._parse_side(text[: arrow.start()].strip(), is_native)
            after = self._parse_side(text[arrow.end() :].strip(), is_native)
            yield from product(before, after) if arrow["rightward"] else product(after, before)
        yield from product([()], self._parse_side(text.strip(), is_native))

    def _parse_side_uncached(self, text: str, is_native: bool) -> list[Side]:
        """Return the item lists that `text` can denote. Commas take precedence over spaces."""
        if is_native:
            return self._segment_items(text, split_at_spaces=True, is_native=True)
        sides = self._segment_items(text)
        if not (sides and re.search("[,;]", _QUOTED.sub("", text))):
            sides = self._segment_items(text, split_at_spaces=True)
        if text.startswith("{") and text.endswith("}"):
            inner = text[1:-1].strip()
            sides += self._segment_items(inner) or self._segment_items(inner, split_at_spaces=True)
        return sides

    def _segment_items(
        self, text: str, *, split_at_spaces: bool = False, is_native: bool = False
    ) -> list[Side]:
        """Return up to two ways to split `text` into known items, by dynamic programming."""
        prefixes_by_offset: dict[int, list[Side]] = {0: [()]}
        while (start := min(prefixes_by_offset, default=len(text))) < len(text):
            prefixes = prefixes_by_offset.pop(start)
            for label, delimiter in self._match_items(text, start, is_native=is_native):
                ends = [delimiter.end()] if split_at_spaces or not delimiter[0].isspace() else []
                if not is_native and (conjunction := _CONJUNCTION.match(text, delimiter.end())):
                    ends.append(conjunction.end())
                extended = [side if label in side else (*side, label) for side in prefixes]
                for end in ends:
                    sides = [*prefixes_by_offset.get(end, []), *extended]
                    prefixes_by_offset[end] = [*{frozenset(side): side for side in sides}.values()][
                        :2
                    ]
        return prefixes_by_offset.get(len(text), []) if text else []

    def _match_items(
        self, text: str, start: int, *, is_native: bool
    ) -> Iterator[tuple[str, re.Match[str]]]:
        """Yield each label that can begin at offset `start`, with the delimiter that follows it."""
        quoted = _QUOTED.match(text, start)
        if quoted and (delimiter := _DELIMITER.match(text, quoted.end())):
            if label := self.resolver.resolve_word(_unquote(quoted)):
                yield label, delimiter
            if is_native:
                return
        for delimiter in _DELIMITER.finditer(text, start + 1):
            if delimiter.start() - start > self.resolver.max_word_length:
                return
            if label := self.resolver.resolve_word(text[start : delimiter.start()]):
                yield label, delimiter
            if is_native:
                return

    def _report_unknown_item(self, text: str, origin: str) -> None:
        """Pass the first unknown item of `text` to the resolver, or raise a syntax error."""
        if _WEKA_LINE.fullmatch(text) or _ARULES_LINE.fullmatch(text):
            text = next(_strip_annotations(text))
        masked = re.sub(r'"[^"]*"', lambda quoted: "_" * len(quoted[0]), text)
        body = next(_strip_annotations(masked))
        offset, arrows = masked.find(body), list(ARROW.finditer(body))
        arrows = [arrow for arrow in arrows if body[: arrow.start()].endswith(" ")] or arrows
        bounds = [0, *(bound for arrow in arrows for bound in arrow.span()), len(body)]
        sides = [
            text[offset + start : offset + end].strip(" \t{}")
            for start, end in zip(bounds[::2], bounds[1::2], strict=True)
        ]
        if len(sides) <= 2 and all(sides):
            for side in sides:
                for phrase in re.findall(r'"(?:[^"]|"")*+"|[^,;"]+', side):
                    if word := self._find_unknown_word(phrase.strip()):
                        self.resolver.handle_unknown_word(word, origin)
                        return
        raise InputError(
            f'{origin}: "{text[:60]}" is not a rule. Write it as X ==> Y, with one or more items '
            "on each side."
        )

    def _find_unknown_word(self, phrase: str) -> str:
        """Return what remains of `phrase` after removing the known items at its two ends."""

        def is_known(words: list[str]) -> bool:
            return bool(self._parse_side(" ".join(words), False))

        if not phrase or is_known([phrase]):
            return ""
        if quoted := _QUOTED.fullmatch(phrase):
            return _unquote(quoted)
        words = phrase.split()[:_MAX_UNKNOWN_WORDS]
        prefix_ends = [end for end in range(1, len(words)) if is_known(words[:end])]
        words = words[max(prefix_ends, default=0) :]
        if not self.resolver.has_spaces:
            return words[0]
        suffix_starts = [start for start in range(1, len(words)) if is_known(words[start:])]
        return " ".join(words[: min(suffix_starts, default=len(words))])


def _strip_annotations(text: str) -> Iterator[str]:
    """Yield the candidates for the rule without its comment and metrics, the likeliest first."""
    if arules := _ARULES_LINE.fullmatch(text):
        sets = arules[2].replace('\\"', '"').replace('""', '"') if arules[1] else arules[2]
        yield sets if ARROW.search(sets) else _ARULES_SET_BOUNDARY.sub("} => {", sets)
    if weka := _WEKA_LINE.fullmatch(text):
        rule = " ==> ".join(filter(None, weka.groups()))
        yield from (_WEKA_TRUE_VALUE.sub("", rule), rule)
    comments = islice(_COMMENT_START.finditer(text), _MAX_SPLIT_POINTS)
    for end in [*(comment.start() for comment in comments), None]:
        body = text[:end].strip()
        if metrics := _METRICS.search(body):
            yield body[: metrics.start()]
        yield body
    # A spreadsheet quotes an entire line that contains a comma.
    if (cell := re.fullmatch(r'"((?:[^"]|"")*+)"[,;\s]*', text)) and ARROW.search(cell[1]):
        yield from _strip_annotations(cell[1].replace('""', '"'))


def _build_unambiguous_rule(parses: Iterable[Parse], origin: str) -> NamedRule:
    first, *others = _deduplicate(parses)
    if others:
        raise InputError(
            f"{origin}: this can be read as {_format_parse(first)} or as "
            f"{_format_parse(others[0])}. Put each item in double quotes, and remove any metrics "
            "or comment."
        )
    return NamedRule(*first, origin)


def _deduplicate(parses: Iterable[Parse]) -> list[Parse]:
    return list({tuple(map(frozenset, parse)): parse for parse in parses}.values())


def _format_parse(parse: Parse) -> str:
    return " ==> ".join(" ".join(f'"{label}"' for label in side) for side in parse if side)


def _unquote(quoted: re.Match[str]) -> str:
    return quoted[1].replace('""', '"') if quoted[1] is not None else quoted[2] or quoted[3] or ""


def _check_length(text: str, origin: str) -> None:
    if len(text) > _MAX_LINE_LENGTH:
        raise InputError(
            f"{origin}: this is over {_MAX_LINE_LENGTH:,} characters. Write one rule on each line."
        )
