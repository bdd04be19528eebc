"""The analysis's options as a form, and its messages in the form's words, both from the option models."""

import re
from collections.abc import Mapping
from typing import Literal, get_args, get_origin

from oculo.errors import Code, OculoError
from oculo.messages.base import Message
from oculo.options.analysis import AnalysisOptions, TrainingOptions
from oculo.options.base import Offered
from oculo.options.network import NetworkOptions
from oculo.options.reading import ReadOptions

OFFERED = {each.name: each for each in AnalysisOptions.offered()}
TRAINING = {each.name for each in TrainingOptions.offered()}
"""These have no bearing on whether the files pass their checks."""

_SECTIONS = {
    "Reading the files": {each.name for each in ReadOptions.offered()},
    "The networks": {each.name for each in NetworkOptions.offered()},
    "Analysis": TRAINING,
    "Stimuli and exclusions": set(OFFERED),
}
"""An option is in the first that has it."""
_FILE_FLAGS = {
    " (--design)": "",
    "Give the folder that holds the stimuli with --stimuli": "Add them to the files",
    "the --stimuli folder": "the files",
    "--stimuli": "the stimuli",
    "--design": "the design table",
}


class FormField(Message):
    name: str
    label: str
    section: str
    help: str
    kind: Literal["text", "lines", "choice", "switch"]
    """Each value is text. `lines` has one value on each line, and a `switch` is "true" when it is on."""
    choices: list[str]
    default: str
    """Empty if there is none, or it depends on the files."""


def form() -> list[FormField]:
    return [_field(each) for each in OFFERED.values()]


def parse(typed: Mapping[str, str]) -> AnalysisOptions:
    """Gives the text to the models as the command line does. Raises OculoError, naming the field at fault."""
    settings = {
        name: [line for line in text.splitlines() if line.strip()]
        if OFFERED[name].flag.repeats
        else text.strip()
        for name, text in typed.items()
        if text.strip()
    }
    try:
        return AnalysisOptions.of(**settings)
    except OculoError as error:
        message = re.sub(r"\b(reading|network)(\.|: )", "", str(error))
        message = re.sub(
            rf"\b({'|'.join(OFFERED)})[.\w]*:", lambda at: f"{OFFERED[at[1]].spelling}:", message
        )
        raise OculoError(without_commands(message), Code.INVALID) from None


def without_commands(message: str) -> str:
    """A flag becomes its field's label, in quotes. Advice to run a command goes: the page shows as much."""
    first, *others = re.split(r"(?<=\.) (?=[A-Z`])", message)
    message = " ".join([first, *(sentence for sentence in others if "`oculo " not in sentence)])
    words = _FILE_FLAGS | {each.spelling: f"“{_label(each)}”" for each in OFFERED.values()}
    flags = "|".join(map(re.escape, words))
    return re.sub(rf"(?:(?<![\w-])|(?= ))(?:{flags})(?![\w-])", lambda flag: words[flag[0]], message)


def _label(offered: Offered) -> str:
    return offered.spelling.removeprefix("--").replace("-", " ").capitalize()


def _field(offered: Offered) -> FormField:
    name, field, flag = offered
    literals = [
        each for each in (field.annotation, *get_args(field.annotation)) if get_origin(each) is Literal
    ]
    choices = [choice for literal in literals for choice in get_args(literal)]
    switch = field.annotation is bool
    return FormField(
        name=name,
        label=_label(offered),
        section=next(section for section, names in _SECTIONS.items() if name in names),
        help=without_commands(field.description or "") + " One on each line." * flag.repeats,
        kind="switch" if switch else "choice" if choices else "lines" if flag.repeats else "text",
        choices=choices,
        default="" if switch or flag.repeats or field.default is None else str(field.default),
    )
