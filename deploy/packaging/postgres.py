"""The part of conda-forge's Postgres that Wakeline needs, made to run from any folder."""

import hashlib
import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import elf
from conda_forge import install_into

VERSION = "18.6"
SERVER = f"postgres-{VERSION}"
PROGRAMS = [
    "bin/initdb",
    "bin/pg_dump",
    "bin/pg_restore",
    "bin/postgres",
    "lib/dict_snowball.so",
    "lib/plpgsql.so",
]
DATA = [
    "share/*.bki",
    "share/*.sample",
    "share/*.sql",
    "share/*.txt",
    "share/extension/plpgsql*",
    "share/timezonesets/*",
    "share/tsearch_data/*.stop",
    "share/zoneinfo/**/*",
]

# The server finds all else from its own path, but its time zones' folder is compiled in, and many
# containers have none of their own. So it is given a descriptor's path, which this script opens.
ZONES = b"/proc/self/fd/8"
LAUNCHER = f"""#!/bin/sh
exec "${{0%/*}}/{SERVER}" "$@" 8<"${{0%/*}}/../share/zoneinfo"
"""


@dataclass(frozen=True, order=True)
class Package:
    name: str
    version: str
    licence: str
    # Its files as they were built. Those of an environment have that environment's path in them.
    unpacked: Path


def bundle(folder: Path, licences: Path, scratch: Path) -> None:
    """Fills `folder`, and puts the licence of all that is in it under `licences`."""
    install_into(scratch, [f"postgresql={VERSION}"], glibc=elf.OLDEST_GLIBC)
    owners = owners_in(scratch)
    used: set[Package] = set()

    def take(name: str) -> Path:
        # Archives of npm's lose their links, so a link's target is taken under the link's name.
        real = (scratch / name).resolve().relative_to(scratch.resolve())
        used.add(owners[real])
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(owners[real].unpacked / real, folder / name))

    wanted = set(PROGRAMS)
    while wanted:
        program = take(wanted.pop())
        elf.finish(program)
        libraries = {f"lib/{name}" for name in elf.libraries_of(program)}
        wanted |= {name for name in libraries if not (folder / name).exists()}
    for pattern in DATA:
        for file in filter(Path.is_file, scratch.glob(pattern)):
            take(str(file.relative_to(scratch)))

    give_own_time_zones(folder / "bin")
    (folder / "ID").write_text(f"{VERSION}-{digest_of(folder)}\n")
    write_licences(sorted(used), scratch, licences)


def owners_in(environment: Path) -> dict[Path, Package]:
    owners = {}
    for record in environment.glob("conda-meta/*.json"):
        it = json.loads(record.read_text())
        unpacked = Path(it["extracted_package_dir"])
        package = Package(it["name"], it["version"], it["license"], unpacked)
        owners.update({Path(file): package for file in it["files"]})
    return owners


def give_own_time_zones(programs: Path) -> None:
    server = (programs / "postgres").rename(programs / SERVER)
    patched, count = re.subn(
        rb"(?<=\0)/home/conda/[^\0 ]*/share/zoneinfo(?=\0)",
        lambda found: ZONES.ljust(len(found[0]), b"\0"),
        server.read_bytes(),
    )
    if count == 0:
        raise SystemExit("error: this build of Postgres names its time zones in another way")
    server.write_bytes(patched)
    (programs / "postgres").write_text(LAUNCHER)
    (programs / "postgres").chmod(0o755)


def digest_of(folder: Path) -> str:
    digest = hashlib.sha256()
    for file in sorted(filter(Path.is_file, folder.rglob("*"))):
        digest.update(bytes(file.relative_to(folder)) + file.read_bytes())
    return digest.hexdigest()[:12]


def write_licences(packages: list[Package], environment: Path, folder: Path) -> None:
    lines = [
        "The bundled Postgres and its libraries are conda-forge's builds, stripped. In the server,",
        "the path of the time zones is changed. Each recipe below names its source code.",
        "",
    ]
    for package in packages:
        texts = folder / package.name
        if package.licence == "GPL-3.0-only WITH GCC-exception-3.1":
            # GCC's libraries carry only the exception. Readline, though not bundled, has the GPL.
            shutil.copytree(environment / "share/licenses/libstdc++", texts)
            readline = next(it for it in owners_in(environment).values() if it.name == "readline")
            shutil.copy(readline.unpacked / "info/licenses/COPYING", texts)
        else:
            shutil.copytree(package.unpacked / "info/licenses", texts)
        if "GPL" in package.licence:
            shutil.copytree(package.unpacked / "info/recipe", texts / "recipe")
        recipe = json.loads((package.unpacked / "info/about.json").read_text())["extra"]
        source = f"{recipe['remote_url']} at {recipe['sha']}"
        lines.append(f"{package.name} {package.version} ({package.licence}): {source}")
    (folder / "README").write_text("\n".join(lines) + "\n")
