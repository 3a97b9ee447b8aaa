# shellcheck shell=sh
# Reads lines that each list process groups. At the end of its input, it ends the groups of the last line.
#
# Reads: nothing
# Sets: groups, group, line, signal
# Hooks: none

trap '' HUP INT TERM
groups=
while read -r line; do groups=$line; done
[ -n "$groups" ] || exit 0
for signal in HUP CONT KILL; do
    [ $signal != KILL ] || sleep 2
    for group in $groups; do kill -s $signal -- "-$group"; done
done
