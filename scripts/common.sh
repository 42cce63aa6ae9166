# Sourced by the scripts beside it. Standard output is left to the caller.
# shellcheck shell=bash disable=SC2034
set -euo pipefail

ROOT=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/weft

# bazel-bootstrap brings the JDK and Python.
BUILD_PACKAGES=(
  g++ bazel-bootstrap bazel-rules-java libhwy-dev libpthreadpool-dev libcpuinfo-dev
  nlohmann-json3-dev libpcre2-dev libutf8proc-dev libzip-dev libcli11-dev libcurl4-openssl-dev
  libedit-dev libssl-dev libxxhash-dev
)
TEST_PACKAGES=(
  "${BUILD_PACKAGES[@]}" libgtest-dev libgmock-dev libbenchmark-dev libxnnpack-dev binutils
  python3-numpy cmake make pkgconf dpkg-dev git
)

fail() {
  echo "$*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

# Creates a folder if need be, so that a lack of rights shows before a long build.
writable_folder() {
  mkdir -p "$1" 2>/dev/null && [[ -w $1 ]] && return
  fail "cannot write to $1"
}

# Installs those of the named Debian packages that are missing.
install_packages() {
  if ! have dpkg-query; then
    echo "this system has no dpkg; it needs its equivalents of: $*" >&2
    return
  fi
  local package missing=() as_root=(env DEBIAN_FRONTEND=noninteractive)
  for package in "$@"; do
    [[ $(dpkg-query -Wf '${Status}' "$package" 2>/dev/null) == *"ok installed"* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  local advice="install these packages, then try again: ${missing[*]}"
  if ((EUID != 0)); then
    have sudo || fail "$advice"
    as_root=(sudo "${as_root[@]}")
  fi
  echo "installing ${missing[*]}" >&2
  # One unreachable source fails the update, though the others may hold all that is needed.
  "${as_root[@]}" apt-get -qq update </dev/null >&2 || true
  "${as_root[@]}" apt-get -qq install --no-install-recommends "${missing[@]}" </dev/null >&2 ||
    fail "$advice"
}

# Builds Bazel targets from any working directory.
build_targets() {
  install_packages "${BUILD_PACKAGES[@]}"
  (cd "$ROOT" && bazel build "$@" </dev/null >&2)
}

# Sets VENV to a cached virtual environment that holds scripts/requirements/NAME.txt.
prepare_venv() {
  local requirements=$ROOT/scripts/requirements/$1.txt
  VENV=$CACHE/venv-$1
  # The copy is written last, so an interrupted installation starts again.
  cmp -s "$requirements" "$VENV/requirements.txt" && return
  install_packages python3-venv
  echo "preparing $VENV" >&2
  python3 -m venv --clear "$VENV"
  "$VENV/bin/pip" install --quiet --requirement "$requirements" >&2
  cp "$requirements" "$VENV/requirements.txt"
}
