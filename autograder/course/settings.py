"""Read and validate the settings in `nbgrader_config.py`: `c.Autograder` and nbgrader's own."""

import re
from dataclasses import dataclass

from nbgrader.converters import Autograde
from nbgrader.preprocessors import Execute, IgnorePattern, LimitOutput
from traitlets import Bool, Dict, Float, Integer, List, TraitError, Unicode, Union
from traitlets.config import Config, Configurable

from autograder.errors import UserError

#: The settings of nbgrader's `Execute` and `LimitOutput` that cause no warning.
_SUPPORTED_SETTINGS = frozenset({"enabled", "timeout", "kernel_name", "extra_arguments"})
#: For an unsupported setting, the one of `c.Autograder` that has the same purpose.
_REPLACEMENT_SETTINGS = {"timeout_func": "question_timeouts", "max_lines": "output_kb"}


class Autograder(Configurable):
    """The `c.Autograder` section. docs/settings.md describes each setting."""

    unconfined = Bool(False).tag(config=True)
    notebook_timeout = Float(600, min=1).tag(config=True)
    question_timeouts = Dict(key_trait=Unicode(), value_trait=Float(min=0.1)).tag(config=True)
    memory_mb = Integer(2048, min=256).tag(config=True)
    disk_mb = Integer(512, min=1).tag(config=True)
    processes = Integer(64, min=1).tag(config=True)
    output_kb = Integer(100, min=1).tag(config=True)
    readable = List(Unicode()).tag(config=True)
    environment = List(Unicode()).tag(config=True)
    python = Unicode("").tag(config=True)
    earlier_terms = List(Unicode()).tag(config=True)
    omitted_exercises = Dict(key_trait=Unicode(), value_trait=List(Unicode())).tag(config=True)
    withdrawn = Dict(key_trait=Unicode(), value_trait=Unicode()).tag(config=True)
    variant_seed = Union([Integer(), Unicode()], default_value=0).tag(config=True)
    makeup_ids = Dict(key_trait=Unicode(), value_trait=Unicode()).tag(config=True)
    #: Set by `plug_in`.
    plugged_in = Bool(False).tag(config=True)


def load_config_section[Section: Configurable](
    section_class: type[Section], config: Config
) -> Section:
    """Instantiate `section_class`, one of this package's sections, from `config`.

    Raise `UserError` if the section has an unknown setting or an invalid value.
    """
    known_names = section_class.class_trait_names(config=True)
    if unknown_names := sorted(set(config[section_class.__name__]) - set(known_names)):
        raise UserError(
            f"nbgrader_config.py sets c.{section_class.__name__}.{unknown_names[0]}, "
            "which does not exist. "
            f"The settings are: {', '.join(known_names)}."
        )
    return create_configurable(section_class, config)


def create_configurable[Section: Configurable](
    configurable_class: type[Section], config: Config, parent: Configurable | None = None
) -> Section:
    """Instantiate `configurable_class` from `config`. Raise `UserError` for an invalid value."""
    try:
        return configurable_class(config=config, parent=parent)
    except TraitError as error:
        raise UserError(f"nbgrader_config.py has a bad setting. {error}") from error


@dataclass(frozen=True)
class ExecutionSettings:
    """nbgrader's settings for executing a notebook, as `nbgrader autograde` resolves them."""

    #: Seconds for one cell, or None for no limit.
    timeout: int | None
    #: Empty unless it overrides the notebooks' kernelspecs.
    kernel_name: str
    kernel_arguments: tuple[str, ...]
    #: A regular expression for stderr output that is discarded, or empty.
    ignored_stderr_pattern: str


def read_execution_settings(config: Config) -> ExecutionSettings:
    """Return the supported settings in `config`. Raise `UserError` for an invalid value.

    A setting counts in the section of any base class, as in `c.ExecutePreprocessor.timeout`, and
    below the converter's section, as in `c.Autograde.Execute.timeout`.
    """
    converter = create_configurable(Autograde, config)
    execute = create_configurable(Execute, config, parent=converter)
    ignore_pattern = create_configurable(IgnorePattern, config, parent=converter)
    pattern = ignore_pattern.pattern if ignore_pattern.enabled else ""
    try:
        re.compile(pattern)
    except re.PatternError as error:
        raise UserError(f"c.IgnorePattern.pattern is not a regular expression: {error}.") from None
    return ExecutionSettings(
        timeout=execute.timeout if (execute.timeout or 0) > 0 else None,
        kernel_name=execute.kernel_name,
        kernel_arguments=tuple(map(str, execute.extra_arguments)),
        ignored_stderr_pattern=pattern,
    )


def describe_unsupported_settings(config: Config) -> list[str]:
    """Return a warning for each execution setting in `config` that has no effect on grading."""
    converter = create_configurable(Autograde, config)
    warnings = []
    for preprocessor_class in (Execute, LimitOutput):
        preprocessor = create_configurable(preprocessor_class, config, parent=converter)
        for name in sorted(_get_configured_names(preprocessor) - _SUPPORTED_SETTINGS):
            advice = (
                f" Set c.Autograder.{_REPLACEMENT_SETTINGS[name]}."
                if name in _REPLACEMENT_SETTINGS
                else ""
            )
            warnings.append(
                f"{preprocessor_class.__name__}.{name} has no effect on grading.{advice}"
            )
    return warnings


def _get_configured_names(preprocessor: Configurable) -> set[str]:
    """Return the trait names that any applicable config section sets for `preprocessor`."""
    return set(preprocessor._find_my_config(preprocessor.config))
