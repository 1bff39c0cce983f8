"""The arguments of each command."""

import argparse
import json
import re
from ast import literal_eval
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from monai_ext import __version__
from monai_ext.cli import commands
from monai_ext.config_text import literal
from monai_ext.errors import UserError
from monai_ext.given_spacing import join_spacing, parse_spacing
from monai_ext.locations import DEFAULT_RECIPE, recipe_files, recipe_names
from monai_ext.setting_kinds import KINDS, ORIENTATIONS, PATH
from monai_ext.study.recipes import RECIPES, REFERENCE, SEEDS, named_recipes

MORE = "Any other --ID VALUE sets that id of the config, such as --device cpu."


def spacing(text: str) -> list[float | str]:
    try:
        return list(parse_spacing(text))
    except UserError:
        message = f"{text!r} is not LATERAL,AXIAL,BSCAN in mm, such as 0.0117,0.00196,0.047"
        raise argparse.ArgumentTypeError(message) from None


def spacing_or_table(text: str) -> Path | list[float | str]:
    return Path(text) if text.lower().endswith((".csv", ".tsv", ".txt")) else spacing(text)


def add_spacing(sub: argparse.ArgumentParser, *, table: bool = False) -> None:
    """The three options that `parse` joins into one `spacing`."""
    either = sub.add_mutually_exclusive_group()
    either.add_argument(
        "--spacing",
        type=spacing_or_table if table else spacing,
        metavar="LATERAL,AXIAL,BSCAN",
        help="of a voxel in mm, for files that state none" + ("; or a CSV table, which overrides" if table else ""),
    )
    either.add_argument("--field_mm", metavar="WIDTH,DEPTH,LENGTH", help="instead: the scanned field, such as 6,2,6")
    sub.add_argument("--override_header", action="store_true", help="use these even where a file states a spacing")


def recipe(text: str) -> str:
    recipe_files(text)
    return text


def recipes(text: str) -> list[str]:
    words = comma_list(str)(text)
    named_recipes(words)
    return words


def comma_list(kind: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    def list_of_values(text: str) -> list[Any]:
        return [kind(part.strip()) for part in text.split(",")]

    return list_of_values


def add_orientation(sub: argparse.ArgumentParser) -> None:
    sub.add_argument("--orientation", choices=ORIENTATIONS, help="how the files store the retina; default: it is seen")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="segclr-oct",
        description="Segment retinal fluid in OCT across devices. For research; not a medical device.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    choices = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    required = {
        "--datalist": ("LIST", "a JSON or CSV data list, or a RETOUCH, Decathlon or nnU-Net folder"),
        "--model": ("RUN", "the output_dir of a training run; default: the starter model"),
        "--output_dir": ("OUT", "the folder to write"),
    }

    def add(command: Callable[..., Any], *paths: str, settings: bool = False) -> argparse.ArgumentParser:
        summary, epilog = command.__doc__, MORE if settings else None
        sub = choices.add_parser(command.__name__, help=summary, description=summary, epilog=epilog, allow_abbrev=False)
        sub.set_defaults(command=command, takes_settings=settings, parser=sub)
        for flag in paths:
            metavar, meaning = required[flag]
            sub.add_argument(flag, type=Path, required=flag != "--model", metavar=metavar, help=meaning)
        return sub

    def add_trust(sub: argparse.ArgumentParser) -> None:
        meaning = "build the run's network of this name although it is neither segclr-oct's nor MONAI's"
        sub.add_argument("--trust", type=literal, default=argparse.SUPPRESS, metavar="NETWORK", help=meaning)

    sub = add(commands.demo, settings=True)
    sub.add_argument("--output_dir", type=Path, default=Path("demo"), metavar="OUT", help="default: demo")

    sub = add(commands.datalist)
    sub.add_argument("--images", type=Path, required=True, metavar="DIR", help="the labelled scans")
    sub.add_argument("--masks", type=Path, required=True, metavar="DIR", help="their masks, matched by name")
    sub.add_argument("--unlabeled", type=Path, nargs="+", default=[], metavar="DIR", help="one per target device")
    sub.add_argument("--classes", type=comma_list(str), metavar="IRF,SRF", help="names of label values 1, 2, ...")
    add_spacing(sub)
    sub.add_argument("--unlabeled_spacing", type=spacing, metavar="L,A,B", help="for the unlabelled scans")
    sub.add_argument("--subject_pattern", metavar="REGEX", help="finds the patient in a path; default: the folder")
    sub.add_argument("--output", type=Path, required=True, metavar="LIST.json", help="the data list to write")

    sub = add(commands.check, "--datalist")
    sub.add_argument("--output_dir", type=Path, metavar="OUT", help="also write a page with sample B-scans here")

    sub = add(commands.train, "--output_dir", settings=True)
    sub.add_argument("--datalist", type=Path, metavar="LIST", help=required["--datalist"][1])
    names = ", ".join(recipe_names())
    sub.add_argument("--recipe", type=recipe, default=DEFAULT_RECIPE, metavar="NAME", help=f"joined by +, of: {names}")
    sub.add_argument("--seed", type=int, default=argparse.SUPPRESS, metavar="N")
    sub.add_argument("--epochs", type=int, default=argparse.SUPPRESS, metavar="N")

    sub = add(commands.adapt, "--output_dir", settings=True)
    sub.add_argument("inputs", type=Path, nargs="+", metavar="INPUT", help="scans, or folders to search for scans")
    add_spacing(sub)
    add_orientation(sub)
    sub.add_argument("--seed", type=int, default=argparse.SUPPRESS, metavar="N")

    sub = add(commands.evaluate, "--datalist", "--model", "--output_dir", settings=True)
    add_trust(sub)
    sub.add_argument("--section", type=literal, default="test", help="the data list's section to score; default: test")

    sub = add(commands.study, "--datalist", "--output_dir", settings=True)
    choice = f"as for train, or paper for all of the paper's rows; default: {','.join(RECIPES)}"
    sub.add_argument("--recipes", type=recipes, default=RECIPES, metavar="A,B", help=choice)
    sub.add_argument("--seeds", type=comma_list(int), default=SEEDS, metavar="N,N", help="default: 0,1,2")
    sub.add_argument(
        "--label_shares", type=comma_list(float), default=(), metavar="0.25,0.5", help="besides all labels"
    )
    sub.add_argument("--section", default="test", help="the data list's section to score; default: test")
    sub.add_argument("--reference", default=REFERENCE, metavar="NAME", help=f"for differences; default: {REFERENCE}")

    sub = add(commands.predict, "--model", "--output_dir", settings=True)
    add_trust(sub)
    sub.add_argument("inputs", type=Path, nargs="+", metavar="INPUT", help="scans, or folders to search for scans")
    add_spacing(sub, table=True)
    add_orientation(sub)
    sub.add_argument("--fovea", type=literal, metavar="ASCAN,BSCAN", help="or a CSV table; default: it is found")
    sub.add_argument("--laterality", type=literal, metavar="OD|OS", help="or a CSV table, for files that state none")
    sub.add_argument("--visits", type=Path, metavar="TABLE", help="a CSV: image, subject, laterality, date or visit")
    sub.add_argument("--also", type=literal, metavar="png,nrrd,dicom", help="further formats of the masks")
    sub.add_argument(
        "--wet_nl", type=float, default=argparse.SUPPRESS, metavar="NL", help="the least fluid that is wet"
    )

    sub = add(commands.upgrade)
    sub.add_argument("runs", type=Path, nargs="+", metavar="RUN", help="the output_dir of a training run")

    sub = add(commands.export, "--model")
    add_trust(sub)
    sub.add_argument("--output_dir", type=Path, metavar="OUT", help="default: RUN/models, or ./starter_model")
    formats = ["onnx", "torchscript"]
    sub.add_argument("--formats", type=str.lower, nargs="+", choices=formats, default=formats, help="default: both")

    sub = add(commands.serve, "--model")
    add_trust(sub)
    sub.add_argument("--recipe", type=recipe, default=DEFAULT_RECIPE, metavar="NAME", help="for rounds of training")
    sub.add_argument("--studies", type=Path, required=True, metavar="DIR", help="a folder of scans; labels go in it")
    sub.add_argument("--output_dir", type=Path, metavar="OUT", help="for rounds of training; default: DIR/runs")
    sub.add_argument("--subject_pattern", metavar="REGEX", help="finds the patient in a path; default: the folder")
    sub.add_argument("--port", type=int, default=8000, metavar="N", help="default: 8000")
    sub.add_argument("--host", default="127.0.0.1", help="the address to listen on; default: this machine only")
    sub.add_argument("--allow_host", nargs="+", default=[], metavar="NAME", help="further names that clients may use")
    add_spacing(sub)
    sub.add_argument("--device", default="auto", help="auto, cpu or one such as cuda:0")
    sub.add_argument("--precision", choices=["auto", "float32", "bfloat16"], default="auto")
    return parser


def parse(argv: Sequence[str]) -> tuple[Callable[..., int | None], dict[str, Any]]:
    """The command's function, and its keyword arguments."""
    parser = build_parser()
    # Config ids become options first, so that argparse tells their values from positional arguments.
    first, unknown = parser.parse_known_args(argv)
    flags = dict.fromkeys(word.partition("=")[0] for word in unknown if re.match(r"--\w", word))
    for flag in flags if first.takes_settings else ():
        config_id = flag[2:].replace("-", "_").replace("#", "::")
        first.parser.add_argument(flag, dest=config_id, type=_reader_of(config_id))
    arguments = vars(parser.parse_args(argv))
    del arguments["takes_settings"], arguments["parser"]
    if {"spacing", "field_mm", "override_header"} <= arguments.keys():
        size = arguments.pop("field_mm"), arguments.pop("override_header")
        if not isinstance(arguments["spacing"], Path):
            arguments["spacing"] = join_spacing(arguments["spacing"], *size)
    return arguments.pop("command"), arguments


def _reader_of(config_id: str) -> Callable[[str], Any]:
    kind = KINDS.get(config_id)
    if kind is PATH:
        return Path
    return literal if kind and kind.is_text else config_value


def config_value(text: str) -> Any:
    """A value as JSON or Python spells it, `false` and `128,256` included; anything else is a string of the config."""
    for read in (json.loads, literal_eval):
        with suppress(ValueError, SyntaxError):
            return list(value) if isinstance(value := read(text), tuple) else value
    return text
