"""Every public class, function and method says what it is for, and documents each argument."""

import importlib
import inspect
import re
from enum import Enum

import pytest

PACKAGES = ["gnuradio.widelane"] + [
    f"widelane.{area}"
    for area in "array device dvbt fec gnss ofdm radar recording stream wifi".split()  # noqa: SIM905
]
SCHEDULER_METHODS = {"start", "stop", "work"}  # GNU Radio calls these, and users do not


def is_ours(thing):
    return str(getattr(thing, "__module__", "")).startswith(("widelane", "gnuradio.widelane"))


def public_callables(package):
    """Each exported function and class, and the public methods that a class has from us."""
    module = importlib.import_module(package)
    for name in module.__all__:
        thing = getattr(module, name)
        if is_ours(thing) and (inspect.isfunction(thing) or inspect.isclass(thing)):
            yield name, thing
        if inspect.isclass(thing):
            for method_name, method in inspect.getmembers(thing, inspect.isroutine):
                is_for_users = not method_name.startswith("_") and not (
                    package == "gnuradio.widelane" and method_name in SCHEDULER_METHODS
                )
                if is_ours(method) and is_for_users:
                    yield f"{name}.{method_name}", method


def arguments_of(thing):
    if inspect.isclass(thing) and (
        issubclass(thing, Enum) or not inspect.isfunction(thing.__init__)
    ):
        return getattr(thing, "_fields", ())  # an enumeration, an error, or a named tuple
    return [name for name in inspect.signature(thing).parameters if name != "self"]


@pytest.mark.parametrize("package", PACKAGES)
def test_each_argument_is_documented(package):
    missing = []
    for name, thing in public_callables(package):
        text = inspect.getdoc(thing) or ""
        if not text:
            missing.append(name)
        documented = re.findall(r"^ +\*{0,2}(\w+): ", text, re.MULTILINE)
        missing += [f"{name}({each})" for each in arguments_of(thing) if each not in documented]
    assert missing == []
