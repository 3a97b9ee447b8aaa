# shellcheck shell=sh disable=SC2154,SC2046
# Stands in for rsh in a main job: runs the line $2 on the host $1, which is the job's own or a companion's.
#
# Reads: jobs, folder, RMPROXY_ARRAY_INDEX, OMPI_MCA_orte_enable_recovery, PATH, LD_LIBRARY_PATH, PPID, PWD
# Sets: host and line, for the hook
# Hooks: start_on_own_host

host=$1 line=$2 companion=''
for file in "$folder/allocations${RMPROXY_ARRAY_INDEX-}"/*; do
    found=$jobs/${file##*/}/elastic
    [ -e "$found/released" ] || [ -e "$found/ended" ] || ! grep -qsFx -e "$host" "$file" || companion=$found
done
if [ -z "$companion" ]; then
    # PBS would start it without the job's modules.
    paths=$(env -i PATH="$PATH" LD_LIBRARY_PATH="${LD_LIBRARY_PATH-}" /bin/sh -c 'export -p' | grep 'PATH=' | tr '\n' ';')
    line="$paths $line"
    start_on_own_host
fi

# The request carries this job's variables, except those that describe its allocation or this host.
request=$(umask 077; mktemp "$companion/requests/XXXXXXXX") || exit 255
theirs='(SLURM|SLURMD|SRUN|PBS|LSB|LSF|SGE|JOB|PE|PMI|PMIX)_.*|PE|NSLOTS|NHOSTS|QUEUE|TMP|TMPDIR|HOST|HOSTNAME|.*_VISIBLE_DEVICES'
{
    # shellcheck disable=SC2016
    echo 'rm -f "$0"'
    (
        unset none $(awk -v theirs="^($theirs)\$" 'BEGIN { for (name in ENVIRON) if (name ~ theirs) print name }')
        /bin/sh -c 'export -p'
    )
    # shellcheck disable=SC2016
    printf '%s\n' 'cd "$PWD" 2>/dev/null' "$line"
} >"$request" || exit 255
# Open MPI aborts the whole job when it loses one of its daemons.
case ${OMPI_MCA_orte_enable_recovery-0},$line in 0,*orted* | *prted*) true >"$request.vital" ;; esac
echo "$host" >"$request.host" && mv "$request" "$request.new" || exit 255

# Listing a folder makes NFS look at it again.
until echo "$companion"/requests/* >/dev/null; [ -s "$request.code" ]; do
    [ ! -e "$companion/ended" ] || break
    kill -0 "$PPID" 2>/dev/null || break
    sleep 0.5
done
cat "$request.log" >&2 2>/dev/null
code=$(cat "$request.code" 2>/dev/null)
rm -f "$request.new" "$request.log" "$request.code" "$request.vital"
[ -z "$code" ] || exit "$code"
[ ! -e "$companion/released" ] || exit 0
echo "rmproxy: the allocation that held $host has ended" >&2
exit 255
