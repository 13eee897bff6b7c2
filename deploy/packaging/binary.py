"""The `wakeline` binary, linked so that it runs with an old glibc."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

import elf
from conda_forge import install_into

LICENCE_FILES = ("licen", "copying", "notice", "unlicense")


def cargo(*arguments: str) -> str:
    ran = subprocess.run(["cargo", *arguments], check=False, stdout=subprocess.PIPE, text=True)
    if ran.returncode != 0:
        raise SystemExit(ran.returncode)
    return ran.stdout


def build(profile: str, tools: Path, to: Path) -> None:
    """Only the link differs from an ordinary build, so nothing else is compiled again."""
    install_into(tools, [f"sysroot_linux-64={elf.OLDEST_GLIBC}"])
    root = tools / "x86_64-conda-linux-gnu/sysroot"
    # The machine's libgcc_s names newer symbols, but it is not the one that will be loaded.
    link = [
        f"--sysroot={root}",
        f"-B{root}/usr/lib64",
        f"-L{root}/usr/lib64",
        "-Wl,--allow-shlib-undefined",
    ]
    messages = cargo(
        *["rustc", "--locked", "--package=wakeline", "--bin=wakeline", f"--profile={profile}"],
        *["--message-format=json-render-diagnostics", "--"],
        *[f"-Clink-arg={argument}" for argument in link],
    )
    built = [json.loads(message).get("executable") for message in messages.splitlines()]
    to.parent.mkdir(parents=True)
    shutil.copy(next(filter(None, built)), to)
    elf.finish(to)
    if others := elf.libraries_of(to) - {"libgcc_s.so.1"}:
        raise SystemExit(f"error: wakeline needs {', '.join(others)}, which a machine may lack")


def crates() -> list[dict[str, Any]]:
    """What Cargo says of each crate in the binary."""
    tree = cargo("tree", "--locked", "--edges=normal,no-proc-macro", "--prefix=none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    known = json.loads(cargo("metadata", "--locked", "--format-version=1"))["packages"]
    return [it for it in known if (it["name"], f"v{it['version']}") in linked]


def write_licences(of: list[dict[str, Any]], folder: Path) -> None:
    sysroot = subprocess.check_output(["rustc", "--print=sysroot"], text=True).strip()
    rusts = Path(sysroot, "share/doc/rust")
    shutil.copy(rusts / "COPYRIGHT-library.html", folder / "rust-library.html")
    # Some crates name a licence, and carry no text of it.
    shutil.copytree(rusts / "licenses", folder / "standard-texts")
    with (folder / "crates.txt").open("wb") as notices:
        for crate in filter(lambda it: it["source"], of):
            title = f"{crate['name']} {crate['version']} ({crate['license']})"
            origin = ", ".join(filter(None, [crate["repository"], *crate["authors"]]))
            notices.write(f"\n==== {title}: {origin}\n\n".encode())
            files = sorted(filter(is_a_licence, Path(crate["manifest_path"]).parent.rglob("*")))
            notices.write(b"\n".join(map(Path.read_bytes, files)) or b"See standard-texts.\n")


def is_a_licence(file: Path) -> bool:
    return file.is_file() and file.suffix != ".rs" and file.name.lower().startswith(LICENCE_FILES)
