"""Runs in gdb's Python, 3.6 or later: sums up all the numbers of an array or a std::vector, where they are."""

import json
import math
import zlib
from typing import Any

import gdb

MOST_BYTES = 256 << 20
PIECE_BYTES = 4 << 20


def rmproxy_address(value: gdb.Value) -> int:
    if value.address is None:
        raise gdb.GdbError("the value is not in memory")
    return int(value.address)


def rmproxy_elements(value: gdb.Value) -> "tuple[gdb.Value, int] | None":
    """The first element and the number of them, if they follow one another in memory."""
    if value.type.strip_typedefs().code == gdb.TYPE_CODE_REF:
        value = value.referenced_value()
    if str(value.type.strip_typedefs().unqualified()).startswith("std::vector<"):
        start, finish = value["_M_impl"]["_M_start"], value["_M_impl"]["_M_finish"]
        return start.dereference(), int(finish - start)
    first, last, count = value, value, 1
    while first.type.strip_typedefs().code == gdb.TYPE_CODE_ARRAY:
        lower, upper = first.type.strip_typedefs().range()
        first, last, count = first[lower], last[upper], count * (upper - lower + 1)
    is_dense = rmproxy_address(last) - rmproxy_address(first) == (count - 1) * first.type.sizeof
    return (first, count) if is_dense else None


def rmproxy_summary(expression: str) -> None:
    found = rmproxy_elements(gdb.parse_and_eval(expression))
    if not found:
        return
    first, count = found
    kind, size = first.type.strip_typedefs(), first.type.sizeof
    formats = {gdb.TYPE_CODE_FLT: {4: "f", 8: "d"}, gdb.TYPE_CODE_INT: {2: "h", 4: "i", 8: "q"}}
    letter: Any = formats.get(kind.code, {}).get(size)
    if not letter or not 0 < count * size <= MOST_BYTES:
        return
    letter = letter.upper() if "unsigned" in str(kind) else letter
    checksum, extremes, nan = 0, [], None
    for offset in range(0, count * size, PIECE_BYTES):
        length = min(PIECE_BYTES, count * size - offset)
        piece = bytes(gdb.selected_inferior().read_memory(rmproxy_address(first) + offset, length))
        checksum = zlib.crc32(piece, checksum)
        numbers = memoryview(piece).cast(letter).tolist()
        proper = [number for number in numbers if not math.isnan(number)]
        if nan is None and len(proper) < len(numbers):
            nan = offset // size + next(index for index, number in enumerate(numbers) if math.isnan(number))
        extremes += [min(proper), max(proper)] if proper else []
    text = "{:.7g}" if letter == "f" else "{}"
    limits = [text.format(pick(extremes)) for pick in (min, max)] if extremes else None
    print(json.dumps({"count": count, "checksum": checksum, "limits": limits, "first_nan": nan}))
