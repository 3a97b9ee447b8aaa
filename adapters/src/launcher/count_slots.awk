{
    gsub(/slots=|[,:\r]/, " ")
    for (i = 1; i <= NF; i++) {
        host = $i
        if (!(host in slots)) hosts[++count] = host
        slots[host] += ($(i + 1) ~ /^[0-9]+$/) ? $(++i) : 1
    }
}
function show(host) { print host between (spread ? int((spread + count - 1) / count) : slots[host]) }
END {
    if (here in slots) show(here)
    for (i = 1; i <= count; i++) if (hosts[i] != here) show(hosts[i])
    exit !count
}
