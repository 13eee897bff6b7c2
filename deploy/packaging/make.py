"""Makes the wheel, the npm package and the archive. Each holds the same tree:

bin/wakeline
libexec/wakeline/postgres/
share/doc/wakeline/
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import binary
import postgres
from elf import OLDEST_GLIBC

NAME = "wakeline-cli"
SUMMARY = "Wakes an AI agent's conversation once when a long job ends"
LICENCES = "share/doc/wakeline"


def wheel(tree: Path, version: str, out: Path) -> None:
    stem, folder = f"{NAME.replace('-', '_')}-{version}", tree.with_name("wheel")
    for part in tree.iterdir():
        place = "scripts" if part.name == "bin" else f"data/{part.name}"
        shutil.copytree(part, folder / f"{stem}.data" / place, copy_function=os.link)
    about = folder / f"{stem}.dist-info"
    about.mkdir()
    (about / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: {NAME}\nVersion: {version}\nSummary: {SUMMARY}\n"
        f"License: Apache-2.0, and those under {LICENCES}\n"
    )
    tag = f"py3-none-manylinux_{OLDEST_GLIBC.replace('.', '_')}_x86_64"
    (about / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: deploy/package\nRoot-Is-Purelib: false\nTag: {tag}\n"
    )
    pack = [sys.executable, "-m", "wheel", "pack", "--dest-dir", str(out), str(folder)]
    subprocess.run(pack, check=True, stdout=subprocess.DEVNULL)


def npm_package(tree: Path, version: str, out: Path) -> None:
    # npm links the command straight to the binary, so no Node starts with it.
    manifest = {
        "name": NAME,
        "version": version,
        "description": SUMMARY,
        "license": f"SEE LICENSE IN {LICENCES}",
        "bin": {"wakeline": "bin/wakeline"},
        "os": ["linux"],
        "cpu": ["x64"],
        "libc": ["glibc"],
    }
    file = tree.with_name("package.json")
    file.write_text(json.dumps(manifest, indent=2) + "\n")
    write_tar(out / f"{NAME}-{version}.tgz", {"package/package.json": file, "package": tree})


def archive(tree: Path, version: str, out: Path) -> None:
    stem = f"wakeline-{version}-linux-x86_64"
    write_tar(out / f"{stem}.tar.gz", {stem: tree})


def write_tar(path: Path, members: dict[str, Path]) -> None:
    """Of files alone: a folder's entry would change the mode of the user's own `bin` or `share`."""
    with tarfile.open(path, "w:gz", compresslevel=6, dereference=True) as tar:
        for name, member in members.items():
            for file in filter(Path.is_file, [member, *sorted(member.rglob("*"))]):
                tar.add(file, Path(name, file.relative_to(member)), filter=as_roots)


def as_roots(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "root", "root"
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member


def main() -> None:
    parser = argparse.ArgumentParser(prog="deploy/package", description=__doc__.split(". ")[0])
    parser.add_argument("--debug", action="store_true", help="pack Cargo's debug build")
    profile = "dev" if parser.parse_args().debug else "release"
    out = Path("target/package").absolute()
    out.mkdir(parents=True, exist_ok=True)

    with TemporaryDirectory(dir=out) as scratch:
        tree = Path(scratch, "tree")
        licences = tree / LICENCES
        binary.build(profile, Path("target/tools/glibc").absolute(), tree / "bin/wakeline")
        postgres.bundle(
            tree / "libexec/wakeline/postgres", licences / "postgres", Path(scratch, "conda")
        )
        crates = binary.crates()
        binary.write_licences(crates, licences)
        shutil.copy("LICENSE", licences)

        version = next(it["version"] for it in crates if it["name"] == "wakeline")
        # The manual installs by these patterns, which must match one version.
        for pattern in ["wakeline_cli-*.whl", "wakeline-cli-*.tgz", "wakeline-*-linux-*.tar.gz"]:
            for earlier in out.glob(pattern):
                earlier.unlink()
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda make: make(tree, version, out), [wheel, npm_package, archive]))
    print(f"The packages are in {out}.", file=sys.stderr)


if __name__ == "__main__":
    main()
