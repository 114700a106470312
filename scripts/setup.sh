# shellcheck shell=bash
# Sourced by the other scripts: finds or installs the tools, and keeps everything that is built outside the checkout.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/frazil
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$cache/target}
export PATH=$PATH:$HOME/.cargo/bin
export PYTHONDONTWRITEBYTECODE=1

fail() {
    echo "$*" >&2
    exit 1
}

has() { command -v "$1" >/dev/null; }

need_system_packages() {
    local missing=()
    has curl || missing+=(curl)
    # For librdkafka.
    { has cc && has c++ && has make; } || missing+=(build-essential)
    has pkg-config || missing+=(pkg-config)
    pkg-config --exists openssl zlib 2>/dev/null || missing+=(libssl-dev zlib1g-dev)
    has javac || missing+=(openjdk-17-jdk-headless)
    has mvn || missing+=(maven)
    python3 -c 'import ensurepip' 2>/dev/null || missing+=(python3 python3-venv)
    if ((${#missing[@]})); then
        if ((EUID != 0)) || ! has apt-get; then
            fail "Please install these, or your system's equivalents: sudo apt-get install ${missing[*]}"
        fi
        apt-get update -q >&2
        DEBIAN_FRONTEND=noninteractive apt-get install -qy "${missing[@]}" >&2
    fi
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || fail "Please install Python 3.11 or newer."
    (($(javac -version 2>&1 | sed -En 's/^javac ([0-9]+).*/\1/p') >= 17)) || fail "Please install a JDK, version 17 or newer."
}

need_rust() {
    local wanted found
    wanted=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$root/Cargo.toml")
    found=$(rustc --version 2>/dev/null | cut -d' ' -f2) || found=0
    printf '%s\n' "$wanted" "$found" | sort -CV && return
    has rustup || fail "Please install Rust $wanted or newer: https://rustup.rs"
    rustup toolchain install "$wanted" --profile minimal --component clippy,rustfmt >&2
    export RUSTUP_TOOLCHAIN=$wanted
}

need_python_packages() {
    local venv=$cache/venv wanted=$root/interop/requirements.txt
    if ! cmp -s "$wanted" "$venv/requirements.txt"; then
        echo "Installing Python packages into $venv" >&2
        python3 -m venv "$venv"
        "$venv/bin/pip" install -q -r "$wanted" >&2
        cp "$wanted" "$venv/"
    fi
    export PATH=$venv/bin:$PATH
}

need_system_packages
need_rust
