import json
import subprocess
import sys
import textwrap

import pytest

from tests.servers import ROOT

NAME = "Quillfeather"


def logged_by(code):
    """Standard error of a process that runs `code`, in which `name` is a patient's."""
    preamble = (
        "import logging, os, sys, threading, warnings\n"
        "from drapnet.logs import configure_logging, log_context\n"
        "configure_logging('test'); log = logging.getLogger('worker.test'); name = sys.argv[1]\n"
    )
    command = [sys.executable, "-c", preamble + textwrap.dedent(code), NAME]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT).stderr


def test_a_line_is_json_with_the_fields_of_its_context():
    output = logged_by("""
        with log_context(job="j1"), log_context(attempt=2):
            log.info("Read %d slices", 3)
        log.info("Idle")
    """)
    inside, outside = map(json.loads, output.splitlines())
    assert inside.items() >= {"message": "Read 3 slices", "job": "j1", "attempt": 2, "level": "info"}.items()
    assert "job" not in outside


@pytest.mark.parametrize(
    ("code", "clue"),
    [
        ("raise ValueError(name)", "ValueError"),
        ("open(name)", "No such file or directory"),
        ("try: {}[name]\nexcept KeyError as e: raise OSError(name) from e", "KeyError"),
        ("log.error('Failed: %r', ValueError(name))", "Failed: 'ValueError'"),
        ("log.error(ValueError(name))", "ValueError"),
        ("warnings.warn(name)", "py.warnings"),
        ("logging.getLogger('pydicom').warning(f'Invalid value {name}')", "pydicom"),
        ("logging.getLogger('application').error(name)", "withheld"),
        ("threading.Thread(target=int, args=[name]).start()", "ValueError"),
        ("log.error('%d', name); log.error('Went on')", "Went on"),
    ],
)
def test_a_failure_is_logged_without_the_value_that_caused_it(code, clue):
    output = logged_by(code)
    assert clue in output
    assert NAME not in output
    assert all(json.loads(line)["process"] == "test" for line in output.splitlines())
