#!/bin/sh
# The `crashscope` command on Linux. It becomes `crashscope-python`, which is in the same folder.
#
# `crashscope run` must hand its program what it was given. But Python ignores SIGPIPE and SIGXFSZ
# before any of our code runs, and keeps no record of how they were. So they are noted here, along
# with the environment, which a shell rewrites. crashscope/launch/inheritance.py reads the notes.

# Runs a standard tool, whatever the PATH is. Call it only in a subshell.
standard() {
    PATH=/usr/bin:/bin${PATH:+:$PATH}
    exec "$@" 2>/dev/null
}

note_signals() {
    while read -r crashscope_field crashscope_value; do
        if [ "$crashscope_field" = SigIgn: ]; then
            export CRASHSCOPE_GIVEN_IGNORED="$crashscope_value"
            return
        fi
    done
}

# A variable holds no NUL and at most 128 KiB, so the copy is encoded and cut into parts. It is left
# out if it needs more than four, since all variables and arguments must fit in 2 MiB together.
note_environment() {
    crashscope_copy=$(standard base64 -w 130000) || return 0
    set -- $crashscope_copy
    if [ $# -le 4 ]; then
        export CRASHSCOPE_GIVEN_ENVIRON_0="${1-}" CRASHSCOPE_GIVEN_ENVIRON_1="${2-}" \
            CRASHSCOPE_GIVEN_ENVIRON_2="${3-}" CRASHSCOPE_GIVEN_ENVIRON_3="${4-}"
    fi
}

if [ "${1-}" = run ] && [ -r /proc/self/environ ]; then
    note_signals </proc/self/status
    note_environment </proc/self/environ
fi

crashscope_path=$0
if [ -L "$0" ]; then # as pipx and uv install it
    crashscope_path=$(standard readlink -f -- "$0") || crashscope_path=$0
fi
case $crashscope_path in
    /*) ;;
    *) crashscope_path=./$crashscope_path ;;
esac
exec "${crashscope_path%/*}/crashscope-python" "$@"
