# shellcheck shell=sh
# Chooses the port of PyTorch's store, below those that Linux hands out. The program binds it only seconds later, so
# jobs that start together are kept apart by their scripts' process ids. A low id is that of a PID namespace.
#
# Reads: MASTER_PORT, RMPROXY_KEY, RMPROXY_ARRAY_INDEX
# Sets: MASTER_PORT, rmproxy_seed
# Hooks: none

if [ -z "${MASTER_PORT-}" ]; then
    rmproxy_seed=$$
    [ $$ -ge 300 ] || rmproxy_seed=$(echo "$RMPROXY_KEY ${RMPROXY_ARRAY_INDEX-}" | command -p cksum)
    MASTER_PORT=$((10000 + ${rmproxy_seed%% *} % 20000))
    for _ in 1 2 3 4 5 6 7 8; do
        command -p grep -qs ":$(printf %04X "$MASTER_PORT") " /proc/net/tcp /proc/net/tcp6 || break
        MASTER_PORT=$((10000 + (MASTER_PORT + 7919) % 20000))
    done
fi
