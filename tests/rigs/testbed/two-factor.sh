# shellcheck shell=bash disable=SC2154
# The part "two-factor": a second sshd, the host "two-factor", which takes no key. Through PAM it asks for the password
# "open sesame", and then for a one-time code. The codes are those of RFC 4226's example, each good once and in this
# order: 755224 287082 359152 969429 338314 254676 287922 162583 399871 520489.
#
# The sshd sees its own /etc/pam.d in a mount namespace, and the account's real password plays no part.
# Sourced by tests/testbed, which sets "dir" and "port".

up_two_factor() {
    local ssh=$dir/ssh own=$dir/ssh/two-factor address=127.0.0.2
    mkdir -p "$own/pam.d"
    install /dev/stdin "$own/check-password" <<'SH'
#!/bin/sh
test "$(tr -d '\0')" = 'open sesame'
SH
    echo "HOTP $ACCOUNT - 3132333435363738393031323334353637383930" | install -m 600 /dev/stdin "$own/codes"
    cat >"$own/pam.d/sshd" <<CONF
auth requisite pam_exec.so quiet expose_authtok $own/check-password
auth required pam_oath.so usersfile=$own/codes window=10
account required pam_permit.so
session required pam_permit.so
CONF
    # Both sshd and ssh keep the first value that they are given.
    {
        cat <<CONF
ListenAddress $address:$((port + 8))
PidFile $own/pid
UsePAM yes
KbdInteractiveAuthentication yes
AuthenticationMethods keyboard-interactive
CONF
        grep -v '^ListenAddress' "$ssh/sshd_config"
    } >"$own/sshd_config"
    sed -i "1i Host two-factor\n    HostName $address\n    BatchMode no" "$ssh/ssh_config"
    start two-factor "${on_login_node[@]}" unshare --mount \
        sh -c "mount --bind $own/pam.d /etc/pam.d && exec /usr/sbin/sshd -D -e -f $own/sshd_config"
    await 'sshd with a second factor' test -s "$own/pid"
}
