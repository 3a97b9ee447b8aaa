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

# The arguments: a file from just before the start of the job whose folder this is, and the list of its frozen files.
list_written() {
    find . \( -name __pycache__ -o -name '.rmproxy*' \) -prune -o -newer "$1" -cnewer "$1" \
        \( -type d -o -type l -o -type f \( -links 1 -o -perm -200 \) \) -print
    # A file that was moved or unpacked can be old.
    find . \( -name __pycache__ -o -name '.rmproxy*' \) -prune -o -type f ! -newer "$1" -print |
        LC_ALL=C grep -avxFf "$2"
    [ $? -le 1 ]
}

# Prints the first of the paths on standard input that is a program, a library or an object file.
first_built() {
    while IFS= read -r file; do
        case $file in
        *.o | *.a | *.so | *.mod) ;;
        *.sh) continue ;;
        *) [ -x "$file" ] || continue ;;
        esac
        [ ! -f "$file" ] || { printf '%s\n' "${file#./}" && return; }
    done
}

# Gives the run's files that are listed on standard input the time of now. Each may be a hard link.
renew() {
    while IFS= read -r file; do
        [ ! -f "$run/$file" ] || { cp -p "$run/$file" "$notes/renewed" && touch "$notes/renewed" &&
            mv -f "$notes/renewed" "$run/$file"; } || return
    done
}

# The arguments: the job, its folder, those of `list_written`, the list of this run's files that were edited since that
# job's submit, and the list of those among them that a build reads.
take_from() (
    [ -f "$3" ] || fail "the run of job $1 has been removed, so this job cannot go on from its files"
    cd "$2" || fail "the files of job $1 cannot be read"
    list_written "$3" "$4" >"$notes/written" || fail "the files of job $1 could not be listed in $notes"
    LC_ALL=C grep -avxFf "$5" "$notes/written" >"$notes/taken"
    [ $? -le 1 ] || fail "the files of job $1 could not be listed in $notes"
    copy_files <"$notes/taken" || fail "the files of job $1 could not be copied from $2"
    LC_ALL=C grep -axFf "$5" "$notes/written" | while IFS= read -r file; do
        printf 'proxyctl: this job keeps your newer %s, and not the one that job %s wrote\n' "${file#./}" "$1" >&2
    done
    [ -s "$6" ] || exit 0
    built=$(first_built <"$notes/taken")
    [ -n "$built" ] || exit 0
    printf 'proxyctl: job %s built %s before your change to %s: it is old code unless this job builds it again\n' \
        "$1" "$built" "$(sed 's|^\./||;q' "$6")" >&2
    cat "$6" >>"$notes/to-renew"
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
    # Last, so that `make` finds the edits newer than all that the earlier jobs built.
    true >"$notes/to-renew" && take_all && renew <"$notes/to-renew" && true >"$notes/taken-over"
}
