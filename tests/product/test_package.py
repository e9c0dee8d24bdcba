"""The package declares its modules, dependencies and version correctly."""

import ast
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
PROJECT, SETUPTOOLS = PYPROJECT["project"], PYPROJECT["tool"]["setuptools"]
EXTRAS = PROJECT["optional-dependencies"]

MODULES = {
    ".".join((package, *path.relative_to(ROOT / directory).with_suffix("").parts)): path
    for package, directory in SETUPTOOLS["package-dir"].items()
    for path in (ROOT / directory).rglob("*.py")
}


def list_imports(module):
    """Every dotted name that a module imports, also inside its functions."""
    for node in ast.walk(ast.parse(MODULES[module].read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = module.rsplit(".", node.level)[0] if node.level else None
            yield from (".".join(filter(None, (base, node.module, alias.name))) for alias in node.names)


IMPORTS = sorted({(module, name) for module in MODULES for name in list_imports(module)})


def get_package_names(requirements):
    return {canonicalize_name(Requirement(entry).name) for entry in requirements}


def test_the_dependencies_are_what_the_source_imports():
    libraries = {name.split(".")[0] for _, name in IMPORTS} - {"sematopic", *sys.stdlib_module_names}
    distributions = packages_distributions()
    providers = {library: get_package_names(distributions[library]) for library in libraries}
    required = get_package_names(PROJECT["dependencies"])
    allowed = required.union(
        *(get_package_names(entry) for extra, entry in EXTRAS.items() if extra != "test")
    )

    assert [library for library, packages in providers.items() if not packages & allowed] == []
    assert required - set().union(*providers.values()) == set()


def test_the_lock_is_within_the_declared_ranges():
    lines = (ROOT / "requirements.lock").read_text().splitlines()
    locked = dict(line.split(" ;")[0].split("==") for line in lines if not line.startswith("#"))
    declared = [
        Requirement(entry) for group in (PROJECT["dependencies"], *EXTRAS.values()) for entry in group
    ]

    for requirement in declared:
        if requirement.name != "sematopic":
            assert locked[canonicalize_name(requirement.name)] in requirement.specifier, requirement


def test_the_wheel_lists_every_package():
    assert {module.rpartition(".")[0] for module in MODULES} == set(SETUPTOOLS["packages"])


@pytest.mark.parametrize("page", ["CHANGELOG.md", "CITATION.cff"])
def test_the_version_is_the_same_everywhere(page):
    output = subprocess.check_output([sys.executable, "-m", "sematopic.cli", "--version"], text=True)

    assert output == f"sematopic {PROJECT['version']}\n"
    assert PROJECT["version"] in (ROOT / page).read_text(encoding="utf-8")


def test_compose_publishes_on_loopback_only():
    services = yaml.safe_load((ROOT / "compose.yaml").read_bytes())["services"].values()
    ports = [port for service in services for port in service.get("ports", [])]

    assert [port.split(":")[0] for port in ports] == ["127.0.0.1"] * 2
