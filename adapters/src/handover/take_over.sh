# shellcheck shell=sh
# Copies what earlier jobs wrote into a frozen run, once, as its job starts. The elements of an array wait for the
# first of them.
#
# Reads: run notes
# Sets: take_from take_over
# Hooks: is_log take_all
# shellcheck disable=SC2154

fail() {
    echo "proxyctl: $1" >&2
    exit 1
}

# Paths come on standard input, and start from the earlier job's folder.
copy_files() {
    while IFS= read -r file; do
        path=${file#./}
        above=$path
        while [ "${above%/*}" != "$above" ]; do
            above=${above%/*}
            # Behind a link lies what this run shares with others.
            [ ! -L "$run/$above" ] || continue 2
        done
        if is_log "$path"; then
            continue
        elif [ -d "$file" ] && [ ! -L "$file" ]; then
            [ -e "$run/$path" ] || mkdir -p "$run/$path" || return
        elif [ -e "$file" ] || [ -L "$file" ]; then
            [ -d "$run/${file%/*}" ] || mkdir -p "$run/${file%/*}" || return
            # A frozen file is a hard link, which must not be written through.
            rm -f "$run/$path" && cp -Pp "$file" "$run/$path" || return
        else
            echo "proxyctl: $file is not copied: it has vanished, or has a line break in its name" >&2
        fi
    done
}

# The arguments: the job, its folder, a file from just before its start, and the list of its frozen files.
take_from() (
    [ -f "$3" ] || fail "the run of job $1 has been removed, so this job cannot go on from its files"
    cd "$2" || fail "the files of job $1 cannot be read"
    {
        find . \( -name __pycache__ -o -name '.rmproxy*' \) -prune -o -newer "$3" -cnewer "$3" \
            \( -type d -o -type l -o -type f \( -links 1 -o -perm -200 \) \) -print
        # A file that was moved or unpacked can be old.
        find . \( -name __pycache__ -o -name '.rmproxy*' \) -prune -o -type f ! -newer "$3" -print |
            LC_ALL=C grep -avxFf "$4"
    } | copy_files || fail "the files of job $1 could not be copied from $2"
)

take_over() {
    lock=$notes/taking-over
    misses=0
    until [ -e "$notes/taken-over" ] || mkdir "$lock" 2>/dev/null; do
        [ -d "$lock" ] || misses=$((misses + 1))
        [ "$misses" -lt 5 ] || fail "cannot write to $notes"
        # Its holder was killed.
        [ -z "$(find "$lock" -prune -mmin +2 2>/dev/null)" ] || rmdir "$lock" 2>/dev/null
        sleep 1
    done
    [ ! -e "$notes/taken-over" ] || exit 0
    while sleep 1 && kill -0 $$ && touch -c "$lock"; do :; done >/dev/null 2>&1 &
    trap 'kill $! 2>/dev/null; rmdir "$lock"' EXIT
    trap 'exit 1' HUP INT TERM
    take_all && true >"$notes/taken-over"
}
