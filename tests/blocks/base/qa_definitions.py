"""The GRC definitions agree with the blocks, and both with the declared settings."""

import ast
import importlib
import inspect
import math
import re

import pytest
import yaml
from gnuradio import widelane

from support import ROOT
from widelane.settings.kinds import Choice, Choices, Count, Setting

# The modules of widelane.settings that serve each module or folder of blocks.
SETTINGS_OF = {
    "array": "array",
    "coding": "fec",
    "dvbt": "dvbt",
    "gps": "gnss gnss_simulator",
    "io": "recording",
    "ofdm": "ofdm",
    "radar.mmwave": "mmwave radar",
    "radar": "sar radar",
    "stream": "stream",
    "wifi": "wifi",
}
# The variable that every new flowgraph has, with a rate that suits all blocks.
VARIABLES = {"samp_rate": 20e6}
# Where Companion's default differs on purpose: each as (Companion's, Python's), with the reason.
DIFFERENT_DEFAULTS = {
    # Companion must know a vector's length, whereas Python takes it from the file.
    "phase_history_source": {"samples": (1001, 0)},
    # Companion fills in an example of every kind; in Python the caller gives one kind's values.
    "radar_waveform": {
        "first_hz": (5.7e9, 0),
        "step_hz": (1e6, 0),
        "slope_hz_per_s": (1e11, 0),
        "carrier_hz": (5.8e9, 0),
        "bandwidth_hz": (40e6, 0),
        "rate_hz": (50e6, 0),
        "replica": ([1, 1, 1, -1, -1, 1, -1], ()),
        "step_m": (1, 0),
    },
    # Companion's own FFT block shifts by default, whereas NumPy's FFT does not.
    "ofdm_fft": {"shift": (True, False)},
    # Companion fills in an example of each way to give these; in Python the caller picks one.
    "convolutional_code": {"preset": ("custom", None), "polynomials": ([0o171, 0o133], ())},
    **{
        name: {
            "preset": ("ccsds", None),
            "polynomial": ("x^7 + x^4 + 1", None),
            "seed": (0x7F, None),
            "gnuradio": ((0x8A, 0x7F, 7), None),
            "packing": ("packed", "unpacked"),  # as its example, CCSDS, is used
        }
        for name in ("scrambler", "descrambler")
    },
    # Companion must know a port's type, whereas Python takes it from the program.
    "stream_program": {"input_type": ("byte", ""), "output_type": ("byte", "")},
    # Companion must know how many ports to draw, whereas Python can ask the recording.
    "recording_source": {"outputs": (1, None)},
}
each_block = pytest.mark.parametrize("name", widelane.__all__)


def read_definition(name):
    return yaml.safe_load((ROOT / "grc" / f"widelane_{name}.block.yml").read_text())


def declared_settings(name):
    """The settings that a block may use. Two of an area's blocks may give one name two meanings."""
    module = getattr(widelane, name).__module__.removeprefix("gnuradio.widelane.")
    area = next(area for start, area in SETTINGS_OF.items() if module.startswith(start))
    names = *area.split(), "common"
    modules = [importlib.import_module(f"widelane.settings.{each}") for each in names]
    return [v for module in modules for v in vars(module).values() if isinstance(v, Setting)]


def default_of(parameter):
    """A parameter's default as Companion evaluates it, or its text if it names a variable."""
    text = str(parameter.get("default", ""))
    if parameter["dtype"] in ("enum", "string", "file_open", "file_save"):
        return text
    try:
        return eval(text, dict(VARIABLES))
    except (NameError, SyntaxError):
        return text


def is_same(grc_value, python_value):
    if python_value is None or python_value in ((), ""):
        return grc_value in ("None", None, "", [], ())
    if isinstance(grc_value, str):
        return grc_value == str(python_value)
    if isinstance(grc_value, (list, tuple)):
        return list(grc_value) == list(python_value)
    return grc_value == python_value


def failed_asserts(definition, key, value):
    """For each assert on `key` that `value` breaks, the other parameters that it involves."""
    values = {p["id"]: default_of(p) for p in definition["parameters"]} | {key: value}
    failed = []
    for text in definition["asserts"]:
        expression = text.strip().removeprefix("${").removesuffix("}").strip()
        names = {n.id for n in ast.walk(ast.parse(expression)) if isinstance(n, ast.Name)}
        if key in names and not eval(expression, dict(values)):
            failed.append(names & values.keys() - {key})
    return failed


def disagreements(definition, parameter, block_default, setting):
    """How a GRC parameter and the block's argument differ from a declaration."""
    if setting.default is not None and block_default != setting.default:
        yield f"the block's default is {block_default}, not {setting.default}"
    if isinstance(setting, Choice):
        # These two entries of a menu of presets only show other parameters in place of it.
        options = {str(option) for option in parameter.get("options", ())} - {"custom", "gnuradio"}
        if options != set(setting.choices):
            yield f"the options are not {setting.choices}"
        return
    if isinstance(setting, Choices):
        options = {setting.check(option) for option in parameter["options"]}
        if not options >= {setting.everything, *setting.choices}:
            yield f"the options lack some of {setting.choices}"
        return
    if setting.unit and f"({setting.unit})" not in parameter["label"]:
        yield f"the label lacks ({setting.unit})"
    for limit, outwards in ((setting.low, -1), (setting.high, 1)):
        if math.isinf(limit):
            continue
        if set() in failed_asserts(definition, setting.name, limit):
            yield f"an assert refuses {limit}"
        step = 1 if isinstance(setting, Count) else 1e-6 * abs(limit) or 1e-9
        beyond = limit + outwards * step
        # A default outside the range stands for "automatic".
        if beyond != block_default and not failed_asserts(definition, setting.name, beyond):
            yield f"no assert refuses {beyond}"


@each_block
def test_definition_matches_the_block(name):
    definition = read_definition(name)
    block, templates = getattr(widelane, name), definition["templates"]
    assert definition["id"] == f"widelane_{name}" and definition["category"].startswith(
        "[Widelane]/"
    )
    make = templates.get("make") or templates["var_make"]
    passed = set(re.findall(r"^ +(\w+)=", make, re.MULTILINE))
    assert passed == {p for p in inspect.signature(block).parameters if not p.startswith("on_")}
    callbacks = {callback.partition("(")[0] for callback in templates.get("callbacks", [])}
    own = (
        cls
        for cls in getattr(block, "__mro__", ())
        if cls.__module__.startswith("gnuradio.widelane")
    )
    assert callbacks == {method for cls in own for method in vars(cls) if method.startswith("set_")}
    assert definition["asserts"] and "widelane.exit_on_failure()" in templates["imports"]
    assert all(
        f"\n{part}:\n" in definition["documentation"] for part in ("Input", "Output", "Parameters")
    )


@each_block
def test_companion_and_python_have_the_same_defaults(name):
    arguments = inspect.signature(getattr(widelane, name)).parameters
    definition, different = read_definition(name), {}
    for parameter in definition["parameters"]:
        argument, default = arguments.get(parameter["id"]), default_of(parameter)
        # A number field cannot hold None, so a template may pass None for its 0.
        if f"${{{parameter['id']}}} or None" in definition["templates"].get("make", ""):
            default = default or None
        has_default = argument is not None and argument.default is not argument.empty
        if has_default and not is_same(default, argument.default):
            different[argument.name] = (default, argument.default)
    assert different == DIFFERENT_DEFAULTS.get(name, {})


@each_block
def test_numbers_and_menus_follow_their_declarations(name):
    definition, settings = read_definition(name), declared_settings(name)
    arguments = inspect.signature(getattr(widelane, name)).parameters
    problems = {}
    for parameter in definition["parameters"]:
        key = parameter["id"]
        is_switch = {"True", "False"} <= {str(option) for option in parameter.get("options", ())}
        if key not in arguments or parameter["dtype"] not in ("int", "real", "enum") or is_switch:
            continue
        found = [
            list(disagreements(definition, parameter, arguments[key].default, setting))
            for setting in settings
            if setting.name == key
        ]
        if [] not in found:
            problems[key] = found or "it is not declared"
    assert problems == {}
