"""Lists what programs may rely on, in whichever version of the package is imported."""

import argparse
import functools
import importlib
import inspect
import json
import pkgutil
import re

from monai.bundle import ComponentLocator, ConfigParser
from monai.utils import ensure_tuple

import monai_align
from monai_align.apps import cli
from monai_align.locations import packaged_bundle
from monai_align.networks.model_folder import read_spec

#: Public because the docs or tutorials use them, though no `__all__` has them.
DOCUMENTED = ["apps.cli:main", "pipeline:Pipeline", "transforms.heat_maps:Explanation"]
CONFIG_IMPORTS = {"bundle": "apps.bundle", "pipeline": "pipeline", "distributed": "distributed"}
CONFIGS = sorted(file for file in (packaged_bundle() / "configs").glob("*.json") if file.stem != "metadata")


@functools.cache
def _locator():
    importlib.import_module("monai_align.apps.bundle")
    return ComponentLocator()


def find(name):
    """The object of "module:name", or of a config's short "_target_", with any ".attribute" after it."""
    module, _, path = name.rpartition(":")
    first, *attributes = path.split(".")
    if ":" in name:
        found = getattr(importlib.import_module(f"monai_align.{module}".rstrip(".")), first)
    else:
        modules = ensure_tuple(_locator().get_component_module_name(first))
        found = getattr(importlib.import_module(modules[0]), first)
    for attribute in attributes:
        found = getattr(found, attribute)
    return found


def arguments(function):
    """As "name", or "name=" if it has a default; "*" stands before those that need their keyword."""
    if not callable(function) or (inspect.isclass(function) and issubclass(function, Exception | dict)):
        return []
    listed = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in listed:
            listed.append("*")
        stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
        listed.append(stars + name + ("" if parameter.default is parameter.empty else "="))
    return listed


def _public_names():
    packages = [module.name for module in pkgutil.iter_modules(monai_align.__path__) if module.ispkg]
    names = list(DOCUMENTED)
    for package in ["", *packages]:
        module = importlib.import_module(f"monai_align.{package}".rstrip("."))
        names += [f"{package}:{name}" for name in getattr(module, "__all__", ())]
    text = " ".join(file.read_text() for file in CONFIGS)
    for alias, module in CONFIG_IMPORTS.items():
        names += [f"{module}:{name}" for name in re.findall(rf"(?<![\w.@]){alias}\.(\w+)", text)]
    targets = re.findall(r'"_target_": "(\w+)"', text)
    return names + [name for name in targets if find(name).__module__.startswith("monai_align")]


def _members(name):
    found = find(name)
    ours = [cls for cls in getattr(found, "__mro__", ()) if cls.__module__.startswith("monai_align")]
    return [f"{name}.{member}" for cls in ours for member in vars(cls) if member[0] != "_" or member == "__call__"]


def callables():
    names = _public_names()
    names += [member for name in names for member in _members(name)]
    return {name: " ".join(arguments(find(name))) for name in sorted(set(names))}


def flags():
    (commands,) = (action for action in cli._parser()._actions if isinstance(action, argparse._SubParsersAction))
    listed = {}
    for command, parser in commands.choices.items():
        words = []
        for action in parser._actions:
            for flag in action.option_strings or [action.dest]:
                words += [flag, *(f"{flag}={choice}" for choice in action.choices or ())]
        listed[command] = " ".join(words)
    return listed


def _ids(content, prefix=""):
    items = enumerate(content) if isinstance(content, list) else content.items() if isinstance(content, dict) else ()
    return [id for key, value in items for id in [f"{prefix}{key}", *_ids(value, f"{prefix}{key}#")]]


def config_ids():
    """An overlay's ids are those that it has together with the config that it goes over."""
    listed = {}
    for file in CONFIGS:
        base = "evaluate" if "evaluate" in file.stem else "inference" if file.stem == "inference" else "train"
        base_ids = _ids(json.loads(file.with_stem(base).read_text()))
        own = _ids(ConfigParser.load_config_files([file.with_stem(base), file]))
        listed[file.name] = own if file.stem == base else [id for id in own if id not in base_ids]
    return listed


def surface():
    return {"callables": callables(), "flags": flags(), "config_ids": config_ids(), "tags": read_spec().tags}
