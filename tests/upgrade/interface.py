"""Print the commands and the public Python names of whichever ontick can be imported, as JSON.

For each command and name there is a list of what it `offers`, which may only grow, and of what it
`demands`, which may only shrink.
"""

import ast
import inspect
import json
import pkgutil
from enum import Enum
from importlib import import_module

import click
from pydantic import BaseModel

import ontick
from ontick.cli.main import main

# `ontick.core` is private, but the docs of 0.2.0 named these two modules, so their names stay.
PUBLIC = ("ontick.api", "ontick.cli.main", "ontick.core.schedule", "ontick.core.decide")


def commands():
    context = click.Context(main)
    yield "ontick", main
    for name in main.list_commands(context):
        yield f"ontick {name}", main.get_command(context, name)


def describe_command(command):
    offers, demands = [], []
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for parameter in command.params:
        info = parameter.to_info_dict()
        if parameter in arguments:
            spellings = [f"argument {arguments.index(parameter) + 1}"]
        else:
            spellings = [*parameter.opts, *parameter.secondary_opts]
        facts = ["is a switch" if info.get("is_flag") else "takes a value"]
        facts += [f"accepts {choice}" for choice in info["type"].get("choices", ())]
        if parameter.multiple or parameter.nargs == -1:
            facts.append("repeats")
        if parameter.envvar:
            facts.append(f"is read from {parameter.envvar}")
        if info["default"] and not callable(info["default"]):
            facts.append(f"defaults to {info['default']}")
        offers += [f"{spelling} {fact}" for spelling in spellings for fact in facts]
        if parameter.required:
            demands.append(spellings[0])
    return {"offers": offers, "demands": demands}


def public_names():
    for root in map(import_module, PUBLIC):
        # A package with `__all__` keeps its modules to itself.
        path = () if hasattr(root, "__all__") else getattr(root, "__path__", ())
        below = pkgutil.walk_packages(path, f"{root.__name__}.")
        for module in (root, *(import_module(found.name) for found in below)):
            imported = {
                alias.asname or alias.name
                for node in ast.walk(ast.parse(inspect.getsource(module)))
                if isinstance(node, ast.Import | ast.ImportFrom)
                for alias in node.names
            }
            own = {name for name in vars(module) if name not in imported}
            for name, value in vars(module).items():
                if not (name.startswith("_") or inspect.ismodule(value)):
                    promised = name in own or name in getattr(module, "__all__", ())
                    yield f"{module.__name__}.{name}", value, promised


def describe_value(value):
    offers, demands = [], []
    if inspect.isclass(value) and value.__module__.startswith("ontick."):
        own = [base for base in value.__mro__ if base.__module__.startswith("ontick.")]
        members = {name for base in own for name in (*vars(base), *inspect.get_annotations(base))}
        offers += [f"member {name}" for name in members if not name.startswith("_")]
        if issubclass(value, Enum):
            offers += [f"{member.name} = {member.value}" for member in value]
        elif issubclass(value, BaseModel):
            demands += [name for name, field in value.model_fields.items() if field.is_required()]
    elif inspect.isfunction(inspect.unwrap(value)):
        for at, parameter in enumerate(inspect.signature(value).parameters.values(), start=1):
            offers.append(f"parameter {parameter.name}")
            if parameter.kind == parameter.POSITIONAL_OR_KEYWORD:
                offers.append(f"parameter {parameter.name} in position {at}")
            collects = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            if parameter.default is parameter.empty and not collects:
                demands.append(parameter.name)
    return {"offers": offers, "demands": demands}


if __name__ == "__main__":
    found = {name: describe_command(command) | {"promised": True} for name, command in commands()}
    for name, value, promised in public_names():
        found[name] = describe_value(value) | {"promised": promised}
    print(json.dumps({"file": ontick.__file__, "names": found}))
