"""Give setuptools the fields that pyproject.toml leaves to settings.ini."""

from configparser import ConfigParser
from pathlib import Path

from setuptools import find_packages, setup

manifest = ConfigParser(interpolation=None)
manifest.read_string(Path(__file__).with_name("settings.ini").read_text("utf-8"))


def lines_by_key(section: str) -> dict[str, list[str]]:
    """Return each value of a section as a list of its lines."""
    return {key: text.strip().splitlines() for key, text in manifest[section].items()}


setup(
    version=manifest["package"]["version"],
    install_requires=lines_by_key("requires")["core"],
    extras_require=lines_by_key("extras"),
    entry_points=lines_by_key("entry_points"),
    packages=find_packages(include=["tensorclust_nb*"]),
    package_data={"tensorclust_nb": ["py.typed"]},
)
