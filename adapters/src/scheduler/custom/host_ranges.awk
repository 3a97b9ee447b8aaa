function expand(item,    opening, closing, ranges, count, i, ends, number) {
    opening = index(item, "["); closing = index(item, "]")
    if (!opening || closing < opening) { print item; return }
    count = split(substr(item, opening + 1, closing - opening - 1), ranges, ",")
    for (i = 1; i <= count; i++) {
        if (split(ranges[i], ends, "-") < 2) ends[2] = ends[1]
        for (number = ends[1] + 0; number <= ends[2] + 0; number++)
            expand(substr(item, 1, opening - 1) sprintf("%0" length(ends[1]) "d", number) substr(item, closing + 1))
    }
}
{
    gsub(/[\t\r]/, " "); rest = $0 " "
    while (match(rest, /([A-Za-z0-9_.-]*\[[0-9,-]+\])+[A-Za-z0-9_.-]*((:| +| +slots=)[0-9]+)?[ ,]/)) {
        if (RSTART > 1) print substr(rest, 1, RSTART - 1)
        item = substr(rest, RSTART, RLENGTH - 1); rest = substr(rest, RSTART + RLENGTH)
        expand(item)
    }
    if (rest ~ /[^ ]/) print rest
}
