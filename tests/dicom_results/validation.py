"""dciodvfy's verdict on a file."""

import subprocess

from tests.servers import program


def errors(path):
    checked = subprocess.run([program("dciodvfy"), path], capture_output=True, text=True, errors="replace")
    lines = (checked.stdout + checked.stderr).splitlines()
    assert {"SCImage", "ComprehensiveSR", "Segmentation"} & set(lines), lines
    return [line for line in lines if "Error" in line]
