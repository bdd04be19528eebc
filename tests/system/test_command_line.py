"""What the `oculo` command does before it reaches any service."""

import re
import subprocess
from importlib.metadata import version

import pytest

from oculo.options.analysis import AnalysisOptions
from oculo.options.network import NetworkOptions
from oculo.options.reading import ReadOptions
from tests.harness.system import OCULO, environment, oculo


def test_it_tells_its_version(tmp_path):
    assert oculo(tmp_path, "--version").stdout == f"oculo {version('oculo')}\n"


@pytest.mark.parametrize(
    ("typed", "offered"), [("oculo ana", "analyze"), ("oculo jobs submit --learn", "--learning-rate")]
)
def test_the_shell_completes_commands_and_derived_flags(tmp_path, typed, offered):
    asking = {"_OCULO_COMPLETE": "complete_bash", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    assert subprocess.check_output(OCULO, env=environment(tmp_path, **asking), text=True).split() == [offered]


def test_every_option_has_a_flag_with_its_own_description_and_default(tmp_path):
    shown = re.sub(r"\s", "", oculo(tmp_path, "analyze", "--help").stdout)
    fields = AnalysisOptions.model_fields | NetworkOptions.model_fields | ReadOptions.model_fields
    for name in fields.keys() - {"network", "reading", "recurrent"}:
        assert re.sub(r"\s", "", fields[name].description) in shown
    assert "Theverdictneedsnone.[default:10]" in shown


def test_a_wrong_flag_is_named_before_any_file_is_read(tmp_path):
    refused = oculo(tmp_path, "analyze", "absent.csv", "--out", tmp_path, "--epochs", "many", check=False)
    assert refused.returncode == 1
    assert "epochs: Input should be a valid integer" in refused.stderr
