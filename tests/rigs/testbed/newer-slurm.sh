# shellcheck shell=bash disable=SC2154
# The Slurm of a later Debian release in the place of the installed one: TESTBED_SLURM=trixie gives 24.11.
# It is unpacked with its own libraries, so dpkg and the system's package lists are left alone.
# Sourced by tests/testbed, which sets "dir".

readonly NEWER_SLURM=${TESTBED_SLURM:+/opt/rmproxy-slurm-$TESTBED_SLURM}

# The address from which this machine gets Debian's own packages.
debian_mirror() {
    # shellcheck disable=SC2016
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Created-By: Packages' | sed -n 1p
}

# download_slurm FOLDER: fetches Slurm and all that it depends on into FOLDER/archives.
download_slurm() {
    local apt=(apt-get -qq -o Dir::Etc::SourceList="$1/sources.list" -o Dir::Etc::SourceParts=- -o Dir::State="$1"
        -o Dir::State::status="$1/status" -o Dir::Cache="$1" -o Acquire::IndexTargets::deb::DEP-11::DefaultEnabled=false)
    [[ $(debian_mirror) ]] || apt-get -qq -o DPkg::Lock::Timeout=600 update
    [[ $(debian_mirror) ]] || die "apt knows no mirror of Debian, from which to get $TESTBED_SLURM's Slurm"
    mkdir -p "$1"/{lists,archives}/partial
    : >"$1/status"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(debian_mirror) $TESTBED_SLURM main" >"$1/sources.list"
    "${apt[@]}" update
    # The last package stands in for systemd.
    "${apt[@]}" install --download-only --no-install-recommends slurm{ctld,d,dbd,-client} systemd-standalone-sysusers
}

newer_slurm_plugins() { echo "$NEWER_SLURM"/usr/lib/*/slurm-wlm; }

install_newer_slurm() {
    local file name plugins
    [[ $NEWER_SLURM && ! -e $NEWER_SLURM/complete ]] || return 0
    [[ $TESTBED_SLURM =~ ^[a-z]+$ ]] || die 'TESTBED_SLURM: name a release of Debian, such as trixie'
    rm -rf "$NEWER_SLURM"
    download_slurm "$NEWER_SLURM/apt"
    for file in "$NEWER_SLURM"/apt/archives/*.deb; do dpkg --extract "$file" "$NEWER_SLURM"; done
    rm -r "$NEWER_SLURM/apt"
    mkdir "$NEWER_SLURM/bin"
    plugins=$(newer_slurm_plugins)
    for file in "$NEWER_SLURM"/usr/bin/s{acct,acctmgr,alloc,batch,cancel,control,info,prio,queue,run,share,stat} \
        "$NEWER_SLURM"/usr/sbin/slurm*; do
        # RPATH, unlike RUNPATH, holds for the plug-ins too.
        patchelf --set-interpreter "${plugins%/*}/$(basename "$(patchelf --print-interpreter "$file")")" \
            --force-rpath --set-rpath "$plugins:${plugins%/*}" "$file"
        name=${file##*/}
        ln -sf "$file" "$NEWER_SLURM/bin/${name%-wlm}"
    done
    patchelf --remove-rpath "$plugins"/*.so
    # The plug-in for PMIx opens the installed library by its path. One that is loaded already takes its place.
    patchelf --add-needed libpmix.so.2 "$(realpath "$NEWER_SLURM/bin/slurmstepd")"
    touch "$NEWER_SLURM/complete"
}

# Puts it first on the PATH. Sets "plugin_setting" for the configuration files, and "with_newer_slurm" to the words
# before a node's slurmd: that looks for slurmstepd, and Hydra for srun, where Debian installs them, and its
# PMIx would load the components of the installed one.
use_newer_slurm() {
    plugin_setting='' with_newer_slurm=()
    [[ $NEWER_SLURM ]] || return 0
    [[ -e $NEWER_SLURM/complete ]] || die "there is no $NEWER_SLURM: run 'TESTBED_SLURM=$TESTBED_SLURM $0 install'"
    publish "PATH=$NEWER_SLURM/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
    echo CgroupPlugin=disabled >"$dir/slurm/cgroup.conf"
    # shellcheck disable=SC2034
    plugin_setting=PluginDir=$(newer_slurm_plugins)
    # shellcheck disable=SC2016,SC2034
    with_newer_slurm=(env PMIX_MCA_mca_base_component_path="$(newer_slurm_plugins)/../pmix2/lib/pmix"
        unshare --mount sh -c 'mount --bind "$0/srun" /usr/bin/srun &&
        mount --bind "$0/slurmstepd" /usr/sbin/slurmstepd && exec "$@"' "$NEWER_SLURM/bin")
}
