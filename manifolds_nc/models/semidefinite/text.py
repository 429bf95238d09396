"""Numbers from the lines of a text file, gzipped or not, with errors that say where they are."""

import gzip
import io
import math
import os
import re
import zlib
from bisect import bisect
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

import numpy as np

from .inputs import LARGEST_ENTRY

_LONGEST_LINE, _BLOCK = 2**28, 2**18  # characters
_FORTRAN = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)[dD][-+]?\d+")


class Lines:
    """The fields of each line that has any."""

    def __init__(self, file: TextIO, name: str, comments: str, separators: str) -> None:
        self.file, self.name, self.number, self.text = file, name, 0, ""
        self.comment, self.spaces = re.compile(comments), str.maketrans(dict.fromkeys(separators, " "))

    def turn_to(self, number: int, text: str) -> list[str]:
        """The fields of a line, which errors then speak of."""
        self.number, self.text = number, text
        if len(text) >= _LONGEST_LINE:
            raise self.error("a line of fewer than 2**28 characters")
        if "\0" in text:
            raise self.error("text in ASCII or UTF-8")
        return self.comment.split(text, 1)[0].translate(self.spaces).split()

    def next(self, expected: str) -> list[str]:
        while text := self.file.readline(_LONGEST_LINE):
            if fields := self.turn_to(self.number + 1, text):
                return fields
        self.text = ""
        raise self.error(expected)

    def error(self, expected: str) -> ValueError:
        found = f"{self.text[:200].strip()!r:.80}" if self.text else "the end of the file"
        return ValueError(f"{self.name}, line {max(self.number, 1)}: found {found}, expected {expected}.")

    def real(self, field: str, what: str) -> float:
        if not abs(value := _number(field)) <= LARGEST_ENTRY:
            raise self.error(f"a finite number up to 1e150 as {what}, not {field!r:.40}")
        return value

    def whole(self, field: str, what: str, least: int, most: int) -> int:
        value = self.real(field, what)
        if not (least <= value <= most and value.is_integer()):
            raise self.error(f"a whole number from {least:,} to {most:,} as {what}, not {field:.40}")
        return int(value)


def _number(field: str) -> float:
    try:
        return float(field)
    except ValueError:
        return float(field.upper().replace("D", "E")) if _FORTRAN.fullmatch(field) else math.nan


class Table:
    """All the remaining lines, which have the same one of `widths` fields, and are `count` if that is announced."""

    def __init__(self, lines: Lines, widths: tuple[int, ...], expected: str, count: int | None = None) -> None:
        self.lines, self.widths, self.expected = lines, widths, expected
        self.blocks: list[tuple[int, str]] = []  # the number of each one's first line, and its text
        parts, found = [], 0
        while (count is None or found <= count) and (text := lines.file.read(_BLOCK)):
            self.blocks.append((lines.number + 1, text + lines.file.readline(_LONGEST_LINE)))
            for rows, numbers in self._parse(*self.blocks[-1]):
                parts.append((rows, numbers))
                found += len(rows)
        self.rows, self.numbers = map(np.concatenate, zip(*parts or [(np.empty((0, widths[-1])), np.empty(0, int))]))
        if count is not None:
            self.refuse(np.arange(found) >= count, f"no more than the {count} entries that the header announces")
            lines.text = ""
            if found < count:
                raise lines.error(f"the {count} entries that the header announces, not {found}")

    def _parse(self, first: int, text: str) -> list[tuple[np.ndarray, np.ndarray]]:
        """A block's rows and their line numbers. NumPy reads one that has nothing but numbers many times as fast."""
        lines, found = self.lines, []
        plain = text.translate(lines.spaces).rstrip().split("\n")
        with suppress(ValueError):
            rows = np.loadtxt(plain, comments=None, ndmin=2) if plain[0] and len(text) < _LONGEST_LINE else None
            if rows is not None and len(rows) == len(plain) and rows.shape[1] in self.widths:
                self.widths, lines.number = rows.shape[1:], first + text.count("\n", 0, -1)
                return [(rows, first + np.arange(len(rows)))]
        for number, line in enumerate(io.StringIO(text), first):
            if fields := lines.turn_to(number, line):
                if len(fields) not in self.widths:
                    raise lines.error(self.expected)
                self.widths = (len(fields),)
                found.append([*map(_number, fields), number])
        return [(rows[:, :-1], rows[:, -1].astype(int))] if len(rows := np.array(found)) else []

    def _fields(self, row: int) -> list[str]:
        number = int(self.numbers[row])
        first, text = self.blocks[bisect(self.blocks, number, key=lambda block: block[0]) - 1]
        return self.lines.turn_to(number, text.split("\n")[number - first])

    def refuse(self, bad: np.ndarray, expected: Any) -> None:
        """`expected` is text, or a function of the first bad row."""
        for row in np.flatnonzero(bad)[:1]:
            self._fields(row)
            raise self.lines.error(expected(row) if callable(expected) else expected)

    def real(self, column: int, what: str) -> np.ndarray:
        values = self.rows[:, column]
        for row in np.flatnonzero(~(abs(values) <= LARGEST_ENTRY))[:1]:
            self.lines.real(self._fields(row)[column], what)
        return values

    def whole(self, column: int, what: Any, least: int, most: Any) -> np.ndarray:
        """`most` may differ from row to row, and `what` be a function of the row."""
        values, most = np.broadcast_arrays(self.rows[:, column], most)
        for row in np.flatnonzero(~((least <= values) & (values <= most) & (values == values.round())))[:1]:
            self.lines.whole(self._fields(row)[column], what(row) if callable(what) else what, least, int(most[row]))
        return values.astype(np.int64)


@contextmanager
def opened(path: Any, comments: str, separators: str) -> Iterator[Lines]:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path is {path!r:.60}, expected the name of a file.")
    with open(path, "rb") as raw:
        binary: Any = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
        with io.TextIOWrapper(binary, "utf-8-sig", errors="replace") as file:
            lines = Lines(file, str(path), comments, separators)
            try:
                yield lines
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise ValueError(f"{path}, line {lines.number + 1}: the gzip data is damaged ({error}).") from None
