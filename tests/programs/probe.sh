#!/bin/bash
# Prints all that it has inherited, as lines of NAME=VALUE.
while IFS= read -r -d '' variable; do printf '%s=%q\n' "${variable%%=*}" "${variable#*=}"; done < <(env -0)
for function in $(compgen -A function); do echo "function $function=$(declare -f "$function" | cksum)"; done
sed -nE 's/^Max (.{22})(.*)/limit \1=\2/p' /proc/self/limits
echo "group=$(id -gn)"
echo "groups=$(id -Gn)"
echo "umask=$(umask)"
echo "niceness=$(nice)"
echo "directory=$(pwd -P)"
