"""Simulate the installation of a distribution by writing the files that pip would."""

import shutil


def install_distribution(directory, name, version, text=None):
    """Write the metadata of `name` to `directory`, and a module of that name if `text` is given."""
    for earlier in directory.glob(f"{name}-*.dist-info"):
        shutil.rmtree(earlier)
    info = directory / f"{name}-{version}.dist-info"
    info.mkdir(parents=True)
    lines = [f"Name: {name}", f"Version: {version}"]
    (info / "METADATA").write_text("\n".join(["Metadata-Version: 2.1", *lines, ""]))
    (info / "RECORD").write_text(f"{name}.py,,\n{info.name}/METADATA,,\n")
    if text is not None:
        (directory / f"{name}.py").write_text(text)
