"""What import-linter can't hold of the layout."""

import ast
import re
from collections import defaultdict
from pathlib import Path

from oculo.errors import Code

ROOT = Path(__file__).parents[1]
MODULES = [*ROOT.glob("services/**/*.py"), *ROOT.glob("shared/**/*.py")]


def test_each_type_name_has_one_meaning():
    meanings = defaultdict(set)
    for module in MODULES:
        for node in ast.parse(module.read_text("utf-8")).body:
            if isinstance(node, ast.ClassDef):
                meanings[node.name].add(str(module))
            elif isinstance(node, ast.Assign):
                meanings[ast.unparse(node.targets[0])].add(ast.unparse(node.value))
    types = {name: found for name, found in meanings.items() if re.fullmatch(r"[A-Z][a-z]\w*", name)}
    assert len(types) > 200
    assert {name: found for name, found in types.items() if len(found) > 1} == {}


def test_every_error_code_is_documented():
    section = (ROOT / "docs/protocol.md").read_text("utf-8").partition("## Error codes")[2]
    rows = re.findall(r"^\| (`.*?`) \|", section, re.MULTILINE)
    assert set(re.findall(r"\w+", " ".join(rows))) == set(Code)
