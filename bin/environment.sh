# shellcheck shell=bash
# Sourced by bin/slm and bin/test, which set `root` to the checkout. `prepare` brings .venv and the
# compiled core up to date. Written for macOS as it comes: bash 3.2 and BSD tools.

venv=${root:?}/.venv
# A step's stamp records what it was made from, and is written only once the step has succeeded.
stamps=$venv/stamps
log=$root/build/setup.log

say() {
    printf 'slm: %s\n' "$1" >&2
}

fail() {
    say "$1"
    exit 1
}

# fail_missing CAUSE DEBIAN_PACKAGES FEDORA_PACKAGES MACOS_COMMAND
fail_missing() {
    fail "$1
  Debian, Ubuntu:  sudo apt-get install $2
  Fedora:          sudo dnf install $3
  macOS:           $4"
}

# Runs a command silently, and shows the end of its output only if it fails.
logged() {
    "$@" >"$log" 2>&1 && return
    tail -n 40 "$log" >&2
    return 1
}

stamp_is() {
    [ -f "$stamps/$1" ] && [ "$(<"$stamps/$1")" = "$2" ]
}

write_stamp() {
    printf '%s\n' "$2" >"$stamps/$1"
}

is_supported_python() {
    "$1" -c 'import sys; sys.exit(sys.version_info < (3, 10))' >/dev/null 2>&1
}

find_python() {
    local candidate candidates=(python3 python3.{15,14,13,12,11,10} python)
    local cause="Python 3.10 or later was not found. Install it, or name it in PYTHON."
    if [ -n "${PYTHON:-}" ]; then
        candidates=("$PYTHON")
        cause="PYTHON=$PYTHON is not Python 3.10 or later. Correct it, or install Python."
    elif environment_is_current; then
        candidates=("$venv/bin/python" "${candidates[@]}")
    fi
    for candidate in "${candidates[@]}"; do
        if is_supported_python "$candidate"; then
            "$candidate" -c 'import sys; print(sys.executable)'
            return
        fi
    done
    fail_missing "$cause" "python3 python3-venv python3-dev" "python3 python3-devel" \
        "brew install python"
}

check_build_tools() {
    local headers
    # CXX may carry arguments, as in "ccache g++". macOS has a c++ that only asks for Xcode.
    # shellcheck disable=SC2086
    logged ${CXX:-c++} -std=c++17 -fsyntax-only -x c++ - <<<'#include <optional>' ||
        fail_missing "${CXX:-c++} is not a working C++17 compiler. Install one, or name it in CXX." \
            build-essential gcc-c++ "xcode-select --install"
    headers=$("$1" -c 'import sysconfig; print(sysconfig.get_path("include"))')
    [ -f "$headers/Python.h" ] ||
        fail_missing "Python.h is not in $headers. Install Python's headers." \
            python3-dev python3-devel "brew install python"
}

# An environment breaks when the checkout moves, or when its interpreter is upgraded under it.
environment_is_current() {
    stamp_is checkout "$root" &&
        [ "$venv/bin/python" -ef "$(<"$stamps/interpreter")" ] &&
        { [ -z "${PYTHON:-}" ] || stamp_is requested-python "$PYTHON"; }
}

make_environment() {
    local python=$1 site_packages
    if [ -e "$venv/bin/python" ] && [ ! -d "$stamps" ]; then
        # The user made this one, and it may hold other work.
        { is_supported_python "$venv/bin/python" && logged "$venv/bin/python" -m pip --version; } ||
            fail "$venv lacks pip, or Python 3.10 or later. Move it away, and a new one will be made."
        mkdir "$stamps"
    else
        "$python" -c 'import ensurepip, venv' 2>/dev/null ||
            fail_missing "$python cannot make virtual environments. Install its venv module." \
                python3-venv python3 "brew install python"
        # Resolved first: an activated environment's python is about to be deleted.
        python=$(real_interpreter "$python")
        say "making $venv"
        rm -rf "$venv"
        mkdir -p "$stamps"
        logged "$python" -m venv "$venv" || fail "$venv could not be made. The log is $log."
    fi
    site_packages=$("$venv/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
    printf '%s\n' "$root" >"$site_packages/slm-checkout.pth"
    write_stamp interpreter "$(real_interpreter "$venv/bin/python")"
    write_stamp requested-python "${PYTHON:-}"
    write_stamp checkout "$root"
}

real_interpreter() {
    "$1" -c 'import os, sys; print(os.path.realpath(sys.executable))'
}

declared_packages() {
    cksum <"$root/pyproject.toml"
}

pip_install() {
    logged "$venv/bin/python" -m pip install --disable-pip-version-check --no-input "$@"
}

# install_packages run|dev
install_packages() {
    local declared options=(--requirement "$root/build/requirements.txt")
    declared=$(declared_packages)
    say "installing Python packages"
    # To a later pip, a package that an interrupted one left half copied can look installed.
    if [ -e "$stamps/installing" ]; then options+=(--ignore-installed); fi
    : >"$stamps/installing"
    { pip_install 'tomli; python_version < "3.11"' &&
        "$venv/bin/python" "$root/bin/list_requirements.py" "$1" >"$root/build/requirements.txt" &&
        pip_install "${options[@]}"; } ||
        fail "packages could not be installed. Check the network, and run again. The log is $log."
    rm "$stamps/installing"
    write_stamp packages-run "$declared"
    write_stamp "packages-$1" "$declared"
}

core_sources() (
    cd "$root" || exit
    [ "${SLM_DEBUG:-}" != 1 ] || echo debug
    find cython_ext setup.py pyproject.toml -type f ! -name '.*' ! -name '*~' -exec cksum {} + |
        LC_ALL=C sort
)

core_modules() {
    printf '%s\n' "$root"/slm/_core/*.so
}

core_is_current() {
    stamp_is modules "$(core_modules)" && stamp_is sources "$(core_sources)"
}

build_core() (
    sources=$(core_sources)
    say "compiling the core (about a minute)"
    cd "$root" || exit
    # From scratch: setuptools goes by file times, so it misses new flags and half-written files.
    rm -rf "$stamps/sources" build/debug build/release build/lib.* build/temp.*
    find slm -name '*.so' -delete
    CXX=${CXX:-c++} logged "$venv/bin/python" setup.py build_ext --inplace ||
        fail "the core did not compile. The log is $log."
    write_stamp modules "$(core_modules)"
    write_stamp sources "$sources"
)

# Locks file descriptor 9, which the calling shell shares. The system frees the lock however its
# holders end, so none is ever left stale.
take_lock() {
    "$1" -c '
import fcntl, sys
try:
    fcntl.flock(9, fcntl.LOCK_EX | fcntl.LOCK_NB)
except BlockingIOError:
    print("slm: waiting for another set-up to finish", file=sys.stderr)
    try:
        fcntl.flock(9, fcntl.LOCK_EX)
    except KeyboardInterrupt:
        sys.exit(130)
'
}

# prepare run|dev
prepare() {
    local python
    if environment_is_current && stamp_is "packages-$1" "$(declared_packages)" &&
        core_is_current; then
        return
    fi
    python=$(find_python </dev/null)
    { mkdir -p "$root/build" 2>/dev/null && [ -w "$root/build" ]; } ||
        fail "$root cannot be written. Copy it to a folder of your own."
    (
        # Away from the caller's folder, whose files could shadow Python's modules.
        cd "$root/build" || exit
        # pip answers Ctrl-C with an ordinary failure, which is not to be blamed on the network.
        trap 'exit 130' INT
        take_lock "$python"
        # Each step is checked again, since the set-up that we waited for may have done it.
        if ! environment_is_current; then
            check_build_tools "$python"
            make_environment "$python"
        elif ! core_is_current; then
            check_build_tools "$venv/bin/python"
        fi
        if ! stamp_is "packages-$1" "$(declared_packages)"; then install_packages "$1"; fi
        if ! core_is_current; then build_core; fi
    ) </dev/null >&2 9>"$root/build/setup.lock"
}
