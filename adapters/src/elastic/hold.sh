# shellcheck shell=sh disable=SC2154,SC2086,SC2034
# What a companion runs. `parent` names its main job.
#
# Reads: folder, parent, cluster, active, pulse, start_by, end_by
# Sets: host and line, for the hook
# Hooks: list_hosts, start_on_own_host

# Publishes this job's hosts, and runs its parent's requests on them until it is released or the parent ends.
children='' watcher='' last_pulse='' released_at=''
leave() { echo "$1"; exit 0; }
trap 'true >"$folder/ended"; kill $watcher $children 2>/dev/null; rm -f "$folder"/requests/*.new "$folder"/requests/*.sh' EXIT
trap 'exit 143' HUP INT TERM

# Waits for a command in the background, and takes it along when told to end.
see_through() {
    trap 'kill $! 2>/dev/null; exit' TERM
    wait $!
}

serve() {
    read -r host <"$1.host"
    rm -f "$1.host"
    line="exec /bin/sh '$(printf %s "$1.sh" | sed "s/'/'\\\\''/g")'"
    here=$(uname -n)
    if [ "${host%%.*}" = "${here%%.*}" ]; then /bin/sh "$1.sh" & else start_on_own_host & fi
    see_through
    echo $? >"$1.code"
}

# Only a daemon can tell what became of a job that is silent. It polls as rarely as any other.
watch_parent() {
    until grep -qs '"final":true' "$folder/parent"; do
        [ ! -e "$folder/parent" ] || { sleep 60 & see_through; }
        "$folder/bin/proxyctl" --json --cluster "$cluster" wait "$parent" >"$folder/parent" &
        see_through
    done
}

check() {
    now=$(date +%s)
    [ -z "$end_by" ] || [ "$now" -lt "$end_by" ] || leave "the time of job $parent is up"
    [ -z "$active" ] || [ -e "$active" ] || leave "job $parent has ended"
    [ -z "$watcher" ] || ! grep -qs '"final":true' "$folder/parent" || leave "job $parent has ended"
    # Listing a folder makes NFS look at it again.
    echo "$folder"/* >/dev/null
    [ -e "$folder/released" ] || return 0
    for file in "$folder"/requests/*.log; do
        if [ ! -e "$file" ] || [ -e "${file%.log}.code" ]; then continue; fi
        # A worker that has just sent its result needs a moment to end.
        if [ -e "${file%.log}.vital" ] || [ "$now" -lt $((${released_at:=$now} + 5)) ]; then return 0; fi
    done
    leave released
}

check
[ -z "$start_by" ] || [ "$now" -le "$start_by" ] || leave 'the request was withdrawn at its deadline'
[ ! -e "$folder/hosts" ] || leave 'the job was restarted, and its first hosts are gone'
mkdir -p "$folder/requests" && list_hosts </dev/null >"$folder/hosts.new" && mv "$folder/hosts.new" "$folder/hosts" || exit

heard_at=$now
while check; do
    for file in "$folder"/requests/*.new; do
        if [ ! -e "$file" ] || ! mv "$file" "${file%.new}.sh"; then continue; fi
        true >"${file%.new}.log"
        serve "${file%.new}" </dev/null >>"${file%.new}.log" 2>&1 &
        children="$children $!"
    done
    beat=''
    [ ! -e "$pulse" ] || read -r beat <"$pulse"
    [ -z "$beat" ] || [ "$beat" = "$last_pulse" ] || last_pulse=$beat heard_at=$now
    if [ -z "$watcher" ] && { [ ! -e "$pulse" ] || [ "$now" -gt $((heard_at + 15)) ]; }; then
        watch_parent &
        watcher=$!
    fi
    sleep 0.5
done
