# shellcheck shell=bash
# Sourced by the scripts in deploy and tests. Each `need_*` returns at once if the machine has
# the thing, installs it if that is sensible, and otherwise exits with the remedy.
# Written for bash 3.2, which is what macOS has.

checkout=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)

say() { printf '%s\n' "$*" >&2; }
die() {
  say "error: $*"
  exit 1
}
have() { command -v "$1" >/dev/null 2>&1; }

# Shows a command, then runs it as root.
as_root() {
  if [ "$(id -u)" -ne 0 ]; then
    have sudo || die "this needs root, and there is no sudo. As root, run: $*"
    set -- sudo "$@"
  fi
  say "+ $*"
  "$@" >&2
}

# install_package WHAT apt-get=NAME dnf=NAME zypper=NAME pacman=NAME apk=NAME brew=NAME
# The first of the named package managers that the machine has installs its package.
install_package() {
  local what=$1 choice package
  shift
  for choice in "$@"; do
    have "${choice%%=*}" || continue
    package=${choice#*=}
    say "$what is missing, so it will be installed with ${choice%%=*}."
    case ${choice%%=*} in
      apt-get)
        # One broken source fails the update, and need not fail the install.
        as_root apt-get update -qq || true
        as_root env DEBIAN_FRONTEND=noninteractive \
          apt-get install -y -qq --no-install-recommends "$package"
        ;;
      dnf) as_root dnf install -y "$package" ;;
      zypper) as_root zypper install -y "$package" ;;
      pacman) as_root pacman -S --needed --noconfirm "$package" ;;
      apk) as_root apk add "$package" ;;
      brew) brew install "$package" >&2 ;;
    esac || die "could not install $package. Install it, then run this again."
    return
  done
  die "$what is missing, and no known package manager has it. Install it, then run this again."
}

need_rust() {
  have cargo || PATH=$PATH:${CARGO_HOME:-${HOME:-}/.cargo}/bin
  # Distributions' packages are older than the workspace needs.
  have cargo || die "Rust is missing. Install it from https://rustup.rs, then run this again."
  if [ "$(uname)" = Darwin ]; then
    xcode-select -p >/dev/null 2>&1 || die "a C compiler is missing. Run: xcode-select --install"
  elif ! have cc; then
    install_package "A C compiler" \
      apt-get=build-essential dnf=gcc zypper=gcc pacman=gcc apk=build-base
  fi
}

# The folders are those that wakeline searches, in libs/local/src/postgres/binaries.rs.
postgres_folders() {
  local on_path
  on_path=$(command -v postgres || true)
  printf '%s\n' "${on_path%/*}" "$(pg_config --bindir 2>/dev/null || true)" \
    /usr/lib/postgresql/*/bin /usr/pgsql-*/bin /usr/lib/postgresql*/bin /usr/libexec/postgresql* \
    /usr/bin /usr/local/pgsql*/bin /opt/local/lib/postgresql*/bin /Library/PostgreSQL/*/bin \
    {/opt/homebrew,/usr/local,/home/linuxbrew/.linuxbrew}/opt/postgresql*/bin \
    /Applications/Postgres.app/Contents/Versions/*/bin
}

has_postgres() {
  local dir major
  while read -r dir; do
    [ -x "$dir/initdb" ] || continue
    major=$("$dir/postgres" --version 2>/dev/null | sed 's/^[^0-9]*\([0-9]*\).*/\1/') || continue
    [ "${major:-0}" -ge 15 ] && return 0
  done <<<"${WAKELINE_POSTGRES_BIN:-$(postgres_folders)}"
  return 1
}

need_postgres() {
  has_postgres && return
  [ -z "${WAKELINE_POSTGRES_BIN:-}" ] ||
    die "WAKELINE_POSTGRES_BIN ($WAKELINE_POSTGRES_BIN) holds no Postgres 15 or later." \
      "Correct it, or unset it."
  install_package "Postgres 15 or later" apt-get=postgresql dnf=postgresql-server \
    zypper=postgresql-server pacman=postgresql apk=postgresql brew=postgresql@17
  has_postgres || die "this system's Postgres is older than 15." \
    "Install a newer one from https://www.postgresql.org/download/, then run this again."
  say "Wakeline runs a private cluster. It does not use any server that the package has started."
}

need_ps() {
  have ps || install_package ps \
    apt-get=procps dnf=procps-ng zypper=procps pacman=procps-ng apk=procps
}

need_tmux() {
  have tmux || install_package tmux apt-get=tmux dnf=tmux zypper=tmux pacman=tmux apk=tmux brew=tmux
}

# Jobs are tested in each shell that users have.
need_shells() {
  local shell
  for shell in dash zsh; do
    have $shell || install_package $shell {apt-get,dnf,zypper,pacman,apk,brew}=$shell
  done
}

need_chromium() {
  have chromium || install_package Chromium apt-get=chromium dnf=chromium zypper=chromium \
    pacman=chromium apk=chromium brew=chromium
}

# The tests start their own, and find it in sbin too.
need_pgbouncer() {
  PATH=$PATH:/usr/sbin:/usr/local/sbin have pgbouncer && return
  install_package PgBouncer apt-get=pgbouncer dnf=pgbouncer zypper=pgbouncer pacman=pgbouncer \
    apk=pgbouncer brew=pgbouncer
  say "The tests do not use any PgBouncer that the package has started."
}

need_prometheus() {
  have prometheus && have promtool && return
  install_package Prometheus apt-get=prometheus dnf=golang-github-prometheus \
    zypper=golang-github-prometheus-prometheus pacman=prometheus apk=prometheus brew=prometheus
  # Newer Debian and Ubuntu package it apart.
  have promtool || install_package promtool apt-get=promtool
  say "The tests do not use any Prometheus that the package has started."
}

has_python() { python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; }

need_python() {
  python3 -c 'import ensurepip' 2>/dev/null || install_package Python \
    apt-get=python3-venv dnf=python3 zypper=python3 pacman=python apk=python3 brew=python
  has_python || die "this needs Python 3.11 or later as python3. Install it, then run this again."
}

# pin_python FOLDER REQUIREMENTS, both within the checkout
pin_python() {
  local folder=$checkout/$1 pins=$checkout/$2
  cmp -s "$pins" "$folder/pins" && return
  need_python
  say "Installing $2 in $1."
  python3 -m venv --clear "$folder"
  "$folder/bin/pip" install --quiet --disable-pip-version-check --no-compile --requirement "$pins" >&2
  cp "$pins" "$folder/pins"
}

need_packaging() { pin_python target/tools/packaging deploy/packaging/requirements.txt; }

# pin_programs FOLDER PACKAGE=VERSION..., from conda-forge
pin_programs() {
  local folder=$1
  [[ $folder == /* ]] || folder=$checkout/$1
  [ "$(cat "$folder/pins" 2>/dev/null)" = "${*:2}" ] && return
  need_packaging
  say "Installing ${*:2} from conda-forge in $1."
  rm -rf "$folder"
  "$checkout/target/tools/packaging/bin/python" "$checkout/deploy/packaging/conda_forge.py" "$folder" "${@:2}"
  echo "${*:2}" >"$folder/pins"
}

need_curl() {
  have curl || install_package curl apt-get=curl dnf=curl zypper=curl pacman=curl apk=curl brew=curl
}

# For the private networks in which the chart's pods are run, which only Linux has.
need_namespace_tools() {
  [ "$(uname)" = Linux ] || return 0
  have nsenter || install_package nsenter apt-get=util-linux dnf=util-linux zypper=util-linux \
    pacman=util-linux apk=util-linux
  PATH=$PATH:/usr/sbin:/sbin have ip || install_package ip apt-get=iproute2 dnf=iproute \
    zypper=iproute2 pacman=iproute2 apk=iproute2
}

# buildah looks for netavark even when it makes no network. Without root, it needs newuidmap too.
need_buildahs_helpers() {
  [ "$(uname)" = Linux ] || return 0
  compgen -G '/usr/lib*/podman/netavark' >/dev/null ||
    install_package netavark apt-get=netavark dnf=netavark zypper=netavark pacman=netavark apk=netavark
  [ "$(id -u)" -eq 0 ] || have newuidmap || install_package newuidmap apt-get=uidmap dnf=shadow-utils \
    zypper=shadow pacman=shadow apk=shadow-subids
}

need_faketime() {
  have faketime || install_package faketime apt-get=faketime dnf=libfaketime zypper=libfaketime \
    pacman=libfaketime apk=libfaketime brew=libfaketime
}

# Only these distributions package it apart from the server.
need_auto_explain() {
  have dnf || have zypper || have apk || return 0
  [ -z "$(find /usr/lib*/pgsql* /usr/lib*/postgresql* /usr/pgsql-* -name auto_explain.so \
    2>/dev/null)" ] || return 0
  install_package "Postgres's auto_explain" \
    dnf=postgresql-contrib zypper=postgresql-contrib apk=postgresql-contrib
}

# What the projects in tests/projects are built and tested with, besides the pinned tools.
need_test_runners() {
  have make || install_package make {apt-get,dnf,zypper,pacman,apk,brew}=make
  have g++ || install_package g++ apt-get=g++ dnf=gcc-c++ zypper=gcc-c++ pacman=gcc apk=g++
  have prove || install_package prove apt-get=perl dnf=perl zypper=perl pacman=perl \
    apk=perl-utils brew=perl
  have rspec || install_package RSpec apt-get=ruby-rspec dnf=rubygem-rspec \
    zypper='rubygem(rspec)' pacman=ruby-rspec apk=ruby-rspec
  ruby -e 'require "minitest"' 2>/dev/null || install_package Minitest apt-get=ruby-minitest \
    dnf=rubygem-minitest pacman=ruby-minitest apk=ruby-minitest
  have javac || install_package "A JDK" apt-get=default-jdk-headless dnf=java-devel \
    zypper=java-devel pacman=jdk-openjdk apk=openjdk17-jdk
  [ -e /usr/share/java/junit4.jar ] || [ -e /usr/share/java/junit.jar ] ||
    install_package "JUnit 4" apt-get=junit4 dnf=junit zypper=junit pacman=junit apk=junit
}
