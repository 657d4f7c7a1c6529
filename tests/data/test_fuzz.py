import subprocess
import sys

from tests.conftest import ROOT


def test_damaged_folders_give_a_result_or_an_error_within_caps():
    command = [sys.executable, "-m", "tests.data.fuzz", "1500"]
    assert subprocess.check_output(command, cwd=ROOT, text=True) == "0 of 1500 cases failed\n"
