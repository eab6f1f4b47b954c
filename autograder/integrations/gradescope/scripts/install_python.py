"""Install a Python from conda-forge: `install_python.py VERSION DIRECTORY`.

`setup.sh` runs this on the image's own Python, which may be as old as 3.10.
"""

import asyncio
import sys
import tempfile
from pathlib import Path

import rattler  # type: ignore[import-not-found]


async def install_python(version: str, directory: str) -> None:
    """Create a conda environment in `directory`, with pip and Python `version` such as "3.15"."""
    with tempfile.TemporaryDirectory() as cache:
        packages = await rattler.solve(
            ["conda-forge"],
            [f"python {version}.*", "pip"],
            gateway=rattler.Gateway(cache_dir=Path(cache, "index")),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(packages, directory, Path(cache, "packages"), show_progress=False)


if __name__ == "__main__":
    asyncio.run(install_python(*sys.argv[1:]))
