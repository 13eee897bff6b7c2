# A tag such as v1.2.3 makes a draft release, with the packages attached.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  packages:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: deploy/package
      - name: Check that the tag is the version
        run: test -e "target/package/wakeline-${GITHUB_REF_NAME#v}-linux-x86_64.tar.gz"
      - name: Install each package, and wake an agent
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          tests/packages/with-postgres
      - run: sha256sum wakeline* >SHA256SUMS
        working-directory: target/package
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: target/package

  # Apart, so that no code from a registry runs beside the right to write.
  release:
    needs: packages
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: packages
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." ./*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
