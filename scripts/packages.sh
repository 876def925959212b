# Shared by the install scripts: installs packages with the system's package manager.

PATH=$PWD/.tools/bin:$PATH

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

have() { command -v "$1" >/dev/null 2>&1; }

apt_install() {
  [ -n "${apt_updated:-}" ] || as_root apt-get update -qq
  apt_updated=1
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    -o DPkg::Lock::Timeout=300 "$@" >/dev/null
}

# conda_install PACKAGE PROGRAM... links programs from conda-forge into .tools/bin.
conda_install() {
  prefix=${XDG_CACHE_HOME:-$HOME/.cache}/belay-tools/$2
  [ -x "$prefix/bin/$2" ] || { echo "Installing $1"; micromamba create -q -y -p "$prefix" -c conda-forge "$1" >/dev/null; }
  shift
  mkdir -p .tools/bin
  for program; do ln -sf "$prefix/bin/$program" .tools/bin/; done
  hash -r
}
