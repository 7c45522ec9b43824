# What the scripts here share. Source it from the root of the checkout.

# Compiling takes most of a check's time, and these shorten a build that is made only once.
export CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=0 CARGO_PROFILE_DEV_LTO=off

# step COMMAND..: announces a command, with the time so far, and runs it.
step() {
    printf '\n== [%ds] %s\n' "$SECONDS" "$*"
    "$@"
}

# need PROGRAM PACKAGE..: installs those Debian packages unless the program is there.
need() {
    command -v "$1" > /dev/null && return
    local sudo=()
    [ "$(id -u)" = 0 ] || sudo=(sudo)
    "${sudo[@]}" apt-get update -q
    "${sudo[@]}" apt-get install -qy --no-install-recommends "${@:2}"
}

# conda_prefix FOLDER PACKAGE..: installs those conda-forge packages there, once.
conda_prefix() {
    [ -e "$1/.installed" ] && return
    if ! command -v micromamba > /dev/null; then
        echo "this check needs micromamba, to install from conda-forge: ${*:2}" >&2
        return 1
    fi
    micromamba create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "${@:2}"
    touch "$1/.installed"
}
