#!/bin/sh
# Sets up a checkout: the system packages that are missing, then .venv. Safe to run again.
# `make` and vagrant/Vagrantfile both use it.
set -eu

usage() {
    cat <<'END'
usage: scripts/provision.sh [--tests]

Installs what seisin-linux needs, and makes .venv. With --tests, also what the tests need.
Set PYTHON to use another interpreter than the system's (3.11 or later).
END
}

TEST_PACKAGES="attr bubblewrap build-essential busybox-static cargo chromium clang cpio curl
    debian-archive-keyring default-jdk-headless dropbear-bin gdb gh git-lfs gnupg golang-go
    groff-base iproute2 jq junit4 libbpf-dev libc6-dev-arm64-cross libmaven-clean-plugin-java
    libmaven-compiler-plugin-java libmaven-install-plugin-java libmaven-jar-plugin-java
    libmaven-resources-plugin-java libsurefire-java lld maven openssh-client openssl postgresql
    procps python3-bpfcc python3-pip python3-venv qemu-system-arm qemu-system-x86 ripgrep rsyslog
    rsyslog-pgsql sqlite3 sudo systemd tmux vim-tiny xz-utils"

say() { printf 'provision: %s\n' "$*" >&2; }
refuse() {
    say "$1"
    printf '  fix: %s\n' "$2" >&2
    exit 2
}
has() { command -v "$1" >/dev/null; }
has_uv() { uv --version >/dev/null 2>&1; }

# The system's interpreter comes first: one under a home is closed to other users, and lacks BCC.
find_python() {
    for candidate in ${PYTHON:-/usr/bin/python3 /usr/bin/python3.1[1-9] python3}; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            command -v "$candidate"
            return
        fi
    done
    return 1
}

# Each line is a missing package, by its name in Debian and Ubuntu.
missing_for_product() {
    if python=$(find_python); then
        has_uv || "$python" -c 'import ensurepip' 2>/dev/null || echo "${python##*/}-venv"
    elif ! has python3; then
        echo python3
        has_uv || echo python3-venv
    fi
    PATH=$PATH:/sbin:/usr/sbin ldconfig -p | grep -q 'libbpf\.so\.1 ' || ! offered libbpf1 ||
        echo libbpf1
    [ -d /etc/ssl/certs ] || echo ca-certificates
    has git || echo git
}

# False only when apt has package lists and they lack the package.
offered() {
    ! has apt-cache || [ -z "$(apt-get indextargets)" ] || apt-cache show "$1" >/dev/null 2>&1
}

missing_for_tests() {
    has dpkg-query || refuse "the tests need Debian's packages" "use the machine in vagrant/"
    for package in $TEST_PACKAGES; do
        [ "$(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
            echo "$package"
    done
    has node || echo nodejs
    has npm || echo npm
}

install_packages() {
    has apt-get || refuse "missing, by their names in Debian: $*" \
        "install them with this system's package manager, and run this again"
    install="apt-get install -y --no-install-recommends $*"
    if [ "$(id -u)" = 0 ]; then
        as_root=
    elif has sudo && { sudo -n true 2>/dev/null || { [ -t 0 ] && say "installing $*" && sudo -v; }; }; then
        as_root=sudo
    else
        refuse "missing system packages: $*" "sudo apt-get update && sudo $install"
    fi
    say "installing $*"
    # An unreachable third-party source fails the update, and may not matter to these packages.
    $as_root apt-get update -qq || true
    # shellcheck disable=SC2086
    $as_root env DEBIAN_FRONTEND=noninteractive $install -qq -o DPkg::Lock::Timeout=300 >/dev/null ||
        refuse "apt could not install $*" "mend what it reports above, then: sudo $install"
}

pip_install() {
    if has_uv; then
        uv pip install --quiet --compile-bytecode --python .venv/bin/python "$@"
    else
        .venv/bin/python -c 'import pip' 2>/dev/null || .venv/bin/python -m ensurepip >/dev/null
        .venv/bin/python -m pip install --quiet --disable-pip-version-check "$@"
    fi
}

make_venv() {
    # The editable install builds the C parts, so their sources count too.
    wanted=$({ pwd -P; cat requirements.lock pyproject.toml hatch_build.py bpf/*.[ch] native/*.[ch]; } | cksum)
    if [ -x .venv/bin/python ] && [ "$(cat .venv/provisioned 2>/dev/null)" = "$wanted" ]; then
        return
    fi
    python=$(find_python) || refuse "no Python 3.11 or later was found" \
        "install one, and name it: PYTHON=/path/to/python3.11 scripts/provision.sh"
    say "setting up .venv"
    [ -x .venv/bin/python ] || "$python" -m venv --without-pip --prompt seisin-linux .venv
    pip_install --requirement requirements.lock
    pip_install --no-deps --editable . "$(has_uv && echo --reinstall || echo --force-reinstall)"
    echo "$wanted" >.venv/provisioned
}

tests=
for argument; do
    case $argument in
    --tests) tests=yes ;;
    -h | --help) usage && exit ;;
    *) usage >&2 && exit 2 ;;
    esac
done
[ "$(uname -s)" = Linux ] || refuse "seisin-linux needs Linux" "cd vagrant && vagrant up"
cd "$(dirname "$0")/.."

missing=$(missing_for_product; [ -z "$tests" ] || missing_for_tests)
# shellcheck disable=SC2046
[ -z "$missing" ] || install_packages $(echo "$missing" | sort -u)
make_venv
if [ -n "$tests" ] && ! node -e 'process.exit(+(parseInt(process.versions.node) < 20))'; then
    say "Node is $(node --version): the tests that run real agents need 20 or later"
fi
