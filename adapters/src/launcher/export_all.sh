# shellcheck shell=sh
# Has Open MPI pass on all of the job's variables, as it does by itself where it knows the scheduler. Those of the
# scheduler, of MPI and of this host stay here. Only names go on the command line, which other users can read.
#
# Reads: the environment
# Sets: "$@", rmproxy_name
# Hooks: none

for rmproxy_name in $(command -p awk 'BEGIN {
    own = "^(PBS|LSB|LSF|LS|EGO|OMPI|PRTE|PMIX|HYDRA|SSH|XDG|rmproxy)_|_VISIBLE_DEVICES|^(_|HOST|HOSTNAME|TMPDIR|PWD|OLDPWD"
    own = own "|SHLVL|NCPUS|DISPLAY|KRB5CCNAME|GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK|AWKPATH|AWKLIBPATH)$"
    for (name in ENVIRON) if (name ~ /^[A-Za-z_][A-Za-z0-9_]*$/ && name !~ own) print name
}'); do
    case " $* " in *" -x $rmproxy_name "*) ;; *) set -- -x "$rmproxy_name" "$@" ;; esac
done
