"""Installs programs from conda-forge, with no conda and no root.

Usage: conda_forge.py FOLDER PACKAGE=VERSION...
"""

import asyncio
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from rattler import Override, VirtualPackage, VirtualPackageOverrides, install, solve


def install_into(folder: Path, specs: Sequence[str], glibc: str | None = None) -> None:
    """With `glibc`, the packages are chosen for a machine with that version."""
    overrides = VirtualPackageOverrides(libc=Override.string(glibc) if glibc else None)
    machine = VirtualPackage.detect(overrides)

    async def solve_and_install() -> None:
        records = await solve(["conda-forge"], specs, virtual_packages=machine)
        await install(records, folder, show_progress=False, execute_link_scripts=False)

    asyncio.run(solve_and_install())


if __name__ == "__main__":
    install_into(Path(sys.argv[1]).absolute(), sys.argv[2:])
    # One of rattler's threads may still be returning from Python, and would crash its shutdown.
    os._exit(0)
