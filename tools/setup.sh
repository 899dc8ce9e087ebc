# shellcheck shell=bash
# What tests/run, examples/demo and .ci/run share. Source it at the top of the checkout.

build_packages=(
    gcc libc6-dev meson ninja-build pkgconf fuse3 libfuse3-dev libglib2.0-dev libjansson-dev
    libmicrohttpd-dev libsqlite3-dev libssl-dev libyaml-dev
)
# Debian has three of these that exclude each other, and any will do.
pkg-config --exists libcurl 2>/dev/null || build_packages+=(libcurl4-openssl-dev)

is_installed() {
    [ "$(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null)" = installed ]
}

# install_packages [PACKAGE...]: those that are missing.
install_packages() {
    local missing=() as_root=() package

    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian, so nothing is installed. It needs the like of: $*" >&2
        return
    fi
    for package in "$@"; do
        is_installed "$package" || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0

    if [ "$(id -u)" -ne 0 ]; then
        if ! command -v sudo >/dev/null; then
            echo "Packages are missing. As root, run: apt-get install ${missing[*]}" >&2
            return 1
        fi
        as_root=(sudo)
    fi
    echo "Installing the missing packages: ${missing[*]}" >&2
    "${as_root[@]}" apt-get -qq update
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq install --no-install-recommends --no-remove "${missing[@]}" >/dev/null
}

# configure FOLDER [MESON OPTION...]: always anew, so that packages installed since are found.
configure() {
    local again=() output

    [ ! -f "$1/build.ninja" ] || again=(--reconfigure)
    if ! output=$(meson setup "${again[@]}" "$@" 2>&1 && ninja -C "$1" build.ninja 2>&1); then
        echo "$output" >&2
        return 1
    fi
}

# compile FOLDER [TARGET...]
compile() {
    echo "Building in $1/" >&2
    ninja --quiet -C "$@" | sed '/^ninja: no work to do/d' >&2
}
