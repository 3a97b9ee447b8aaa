# shellcheck shell=bash disable=SC2154
# The parts "sshd" and "link": the login node.
# Sourced by tests/testbed, which sets "dir" and "port".

up_sshd() {
    local ssh=$dir/ssh
    mkdir -p "$ssh" /run/sshd
    ssh-keygen -q -t ed25519 -N '' -C '' -f "$ssh/host_key"
    ssh-keygen -q -t ed25519 -N '' -C '' -f "$ssh/user_key"
    chown "$ACCOUNT" "$ssh/user_key"
    echo "testbed $(cat "$ssh/host_key.pub")" >"$ssh/known_hosts"
    publish "TESTBED_SSH_CONFIG=$ssh/ssh_config"
    install -d -o "$ACCOUNT" "$dir/home"
    echo cd | install -m 644 -o "$ACCOUNT" /dev/stdin "$dir/home/.bashrc" # sshd enters the account's own home
    cat >"$ssh/sshd_config" <<CONF
ListenAddress 127.0.0.1:$((port + 8))
HostKey $ssh/host_key
PidFile $ssh/pid
LogLevel VERBOSE
AllowUsers $ACCOUNT
AuthorizedKeysFile $ssh/user_key.pub
AuthenticationMethods publickey
StrictModes no
Subsystem sftp internal-sftp
SetEnv HOME=$dir/home $(tr '\n' ' ' <"$dir/env")
CONF
    cat >"$ssh/ssh_config" <<CONF
Host distant
    Port $((port + 9))
Host *
    HostName 127.0.0.1
    Port $((port + 8))
    User $ACCOUNT
    IdentityFile $ssh/user_key
    IdentitiesOnly yes
    IdentityAgent none
    HostKeyAlias testbed
    UserKnownHostsFile $ssh/known_hosts
    BatchMode yes
CONF
    start sshd "${on_login_node[@]}" /usr/sbin/sshd -D -e -f "$ssh/sshd_config"
    await sshd ssh -nF "$ssh/ssh_config" testbed true
}

up_link() {
    publish "TESTBED_LINK=$dir/link"
    start relay python3 "$RIGS/relay.py" $((port + 9)) $((port + 8)) "$TESTBED_LINK"
    await relay test -S "$TESTBED_LINK"
}
