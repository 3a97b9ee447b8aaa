# shellcheck shell=bash disable=SC2154
# The parts "site" and "site-lmod", which give Slurm and the sshd what real clusters have:
#
#   - A job filter, which refuses the job name "unwelcome" and the account "expired".
#   - `module` and $SCRATCH (TESTBED_SCRATCH) in login shells only. The module "solver" adds a program of that name.
#     "site" has Environment Modules. "site-lmod" has Lmod, whose lmod.sh does nothing inside a job, as on OpenHPC.
#   - A home, DIR/home, that the nodes cannot write.
#   - A second group, "project".
#
# The daemons see DIR/site/etc over the machine's /etc, in mount namespaces of their own. A test may add files to its
# folders, and rewrite its files in place: "passwd" has the login shell.
# Sourced by tests/testbed, which sets "dir" and "port".

readonly LMOD=/opt/rmproxy-lmod

# The commands that daemons are started through.
on_login_node=() on_node=()

# Debian's lmod conflicts with environment-modules, so it is unpacked and moved instead of installed.
install_lmod() {
    local unpacked
    if [[ -d $LMOD ]]; then return; fi
    unpacked=$(mktemp -d "$LMOD.XXXXXX")
    chown _apt "$unpacked"
    (cd "$unpacked" && { apt-get -qq download lmod || { apt-get -qq update && apt-get -qq download lmod; }; })
    dpkg-deb --extract "$unpacked"/lmod_*.deb "$unpacked"
    grep -rlIE '/(usr/share|usr/lib|etc)/lmod' "$unpacked" | xargs sed -i -E "s#/(usr/share|usr/lib|etc)/lmod#$LMOD&#g"
    mv -T "$unpacked" "$LMOD"
}

# up_site modules|lmod
up_site() {
    local etc=$dir/site/etc
    mkdir -p "$etc"/{profile.d,csh/login.d,zsh} "$dir"/site/{modulefiles/solver,solver/bin}
    install -d -o "$ACCOUNT" "$dir/home" "$dir/scratch"
    publish "TESTBED_SCRATCH=$dir/scratch"

    printf '#!/bin/sh\necho solved\n' | install /dev/stdin "$dir/site/solver/bin/solver"
    printf '#%%Module\nprepend-path PATH %s\nsetenv SOLVER_VERSION 1.0\n' "$dir/site/solver/bin" \
        >"$dir/site/modulefiles/solver/1.0"
    if [[ $1 == lmod ]]; then
        [[ -d $LMOD ]] || die "there is no Lmod: run '$0 install'"
        # shellcheck disable=SC2016
        printf '[ -z "${SLURM_NODELIST-}${PBS_NODEFILE-}" ] || return 0\n. %s\n' "$LMOD/etc/profile.d/lmod.sh" \
            >"$etc/profile.d/lmod.sh"
        echo "source $LMOD/usr/share/lmod/lmod/init/cshrc" >"$etc/csh/login.d/lmod.csh"
    else
        cp /etc/profile.d/modules.sh "$etc/profile.d"
        echo 'source /usr/share/modules/init/tcsh' >"$etc/csh/login.d/modules.csh"
    fi
    printf 'export SCRATCH=%s\nmodule use %s\n' "$dir/scratch" "$dir/site/modulefiles" >"$etc/profile.d/z-site.sh"
    printf 'setenv SCRATCH %s\nmodule use %s\n' "$dir/scratch" "$dir/site/modulefiles" >"$etc/csh/login.d/z-site.csh"
    echo "emulate sh -c '. /etc/profile'" >"$etc/zsh/zprofile"
    awk -F: -v OFS=: -v user="$ACCOUNT" -v home="$dir/home" '$1 == user { $6 = home } 1' /etc/passwd >"$etc/passwd"
    { cat /etc/group; echo "project:x:64242:$ACCOUNT"; } >"$etc/group"

    install /dev/stdin "$dir/site/enter" <<SH
#!/bin/sh -e
# enter ro|rw COMMAND...
for name in profile.d csh/login.d zsh/zprofile passwd group; do mount --bind "$etc/\$name" "/etc/\$name"; done
mount --bind -o "\$1" $dir/home $dir/home
shift
exec "\$@"
SH
    # shellcheck disable=SC2034
    on_login_node=(unshare --mount "$dir/site/enter" rw) on_node=(unshare --mount "$dir/site/enter" ro)
}

add_job_filter() {
    echo JobSubmitPlugins=lua >>"$SLURM_CONF"
    cat >"$dir/slurm/job_submit.lua" <<'LUA'
function slurm_job_submit(job)
    if job.name ~= "unwelcome" and job.account ~= "expired" then return slurm.SUCCESS end
    slurm.log_user("Your grant has timed out.\nAsk the service desk for more hours.")
    return slurm.ERROR
end
function slurm_job_modify() return slurm.SUCCESS end
LUA
}
