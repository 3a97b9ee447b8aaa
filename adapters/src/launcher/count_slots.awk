{
    gsub(/slots=|[,:\r]/, " ")
    for (i = 1; i <= NF; i++) {
        host = $i
        if (!(host in slots)) hosts[++count] = host
        slots[host] += ($(i + 1) ~ /^[0-9]+$/) ? $(++i) : 1
    }
}
END {
    for (i = 1; i <= count; i++) print hosts[i] between (spread ? int((spread + count - 1) / count) : slots[hosts[i]])
    exit !count
}
