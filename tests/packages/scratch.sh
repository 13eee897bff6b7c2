# shellcheck shell=bash
# Sourced by the scripts that install something outside the checkout, and use it there.
source deploy/prerequisites.sh

need_rust
need_postgres
tests/tools/install
[ -e target/tools/release/pins ] || die "this needs Linux."
packages=$checkout/target/package
scratch=$(mktemp -d)
trap 'as_user wakeline down >/dev/null 2>&1 || true; rm -rf "$scratch"' EXIT
mkdir -p "$scratch/home" "$packages"

as_user() {
  env -i HOME="$scratch/home" PATH="$scratch/bin:/usr/local/bin:/usr/bin:/bin" \
    WAKELINE_POSTGRES_BIN="${WAKELINE_POSTGRES_BIN:-}" "$@"
}

# expect WORDS COMMAND...
expect() {
  local printed
  printed=$(as_user timeout 3600 "${@:2}") || die "${*:2} failed: $printed"
  [[ $printed == *"$1"* ]] || die "${*:2} did not print $1, but: $printed"
}

# With the workspace's profile and build folder, so that what the demo has built is not built again.
export CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=false
# What is built goes elsewhere, since tests may be running the program in target/debug.
apart=(CARGO_TARGET_DIR="$scratch/target" CARGO_BUILD_BUILD_DIR="$checkout/target")
sed -n '/^debug = /d; /^\[profile/,$p' Cargo.toml >"$scratch/profile.toml"
install_and_demo() {
  env "${apart[@]}" cargo install --quiet --debug --force --root "$scratch" --config "$scratch/profile.toml" "$@"
  expect '"state": "delivered"' wakeline demo --json
}

# Where our own crates are built again, one demo needs none of them optimised.
optimise_less() { sed -i 's/^\(wakeline-.*opt-level = \).*/\10/' "$scratch/profile.toml"; }
