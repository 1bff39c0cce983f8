"""The code blocks of the manual."""

import re
import shlex
from pathlib import Path
from textwrap import dedent

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "bundles/segclr_oct/docs/README.md"]


def blocks(page):
    """(language, text) of each fenced block."""
    found = re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    return [(language, dedent(text)) for language, text in found]


def command_lines(text):
    """Those of `segclr-oct` and `python -m monai.bundle`, each on one line."""
    lines = re.sub(r"\\\n|\n(?= +\[)", " ", text).splitlines()
    return [line for line in lines if re.match(r"(torchrun .* )?segclr-oct |python -m monai.bundle run ", line)]


def words_of(line, placeholders, *, options):
    """The line as it would be typed. Of the [optional parts], only `--model` stays without `options`."""
    line = line.replace("[--ID VALUE]", "").replace("[--model RUN]", "--model RUN")
    line = re.sub(r"\[(--[^]]*)]", r"\1" if options else "", line)
    typed = []
    for word in shlex.split(line, comments=True):
        first, slash, rest = word.removesuffix("...").partition("/")
        typed.append(placeholders.get(first, first) + slash + rest)
    return typed
