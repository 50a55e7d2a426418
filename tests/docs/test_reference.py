"""The manual's settings, commands and codes are those of the code."""

import re
from importlib.util import find_spec

import pytest

from docs import generate
from drapnet.diagnosis import gate, review
from drapnet.diagnosis.finding import CaseFinding
from drapnet.phantom.files import write_scan
from drapnet.settings import Settings
from tests.docs.manual import PAGES, blocks, code
from tests.servers import ROOT

OTHER_VARIABLES = {"SECRETS_DIR", "TOKEN", "URL"}
"""The first is read before the settings. The others belong to the example programs."""


def test_the_generated_tables_are_current():
    for page, text in generate.pages().items():
        assert page.read_text("utf-8") == text, "Run `python -m docs.generate`."


def test_every_setting_and_option_is_explained():
    assert all(field.description for field in Settings.model_fields.values())
    for name, command in generate.commands().items():
        assert [
            one.name for one in command.params if one.param_type_name == "option" and not one.help
        ] == [], name


@pytest.mark.parametrize("page", PAGES)
def test_the_settings_commands_and_options_that_a_page_shows_exist(page):
    variables = set(re.findall(r"DRAPNET_(\w+)", (ROOT / page).read_text("utf-8")))
    assert variables - {name.upper() for name in Settings.model_fields} <= OTHER_VARIABLES
    for line in code(page):
        for module in re.findall(r"python -m (\w[\w.]*\w)", line):
            assert find_spec(module), line
        for words in map(str.split, re.findall(r"(?:^|[ (])drapnet ([a-z][^)&|>]*)", line)):
            meant = [one for name, one in generate.commands().items() if starts_alike(name.split(), words)]
            known = {name for one in meant for p in one.params for name in p.opts + p.secondary_opts}
            assert meant, line
            assert {word for word in words if word.startswith("--")} <= known | {"--help"}, line


def starts_alike(name, words):
    return name[: len(words)] == words[: len(name)]


def test_every_reason_for_review_or_refusal_is_explained():
    assert {*review.REASONS, *gate.REASONS} <= set(code("docs/radiologists/the-answer.md"))


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_scan(tmp_path / "phantom-scan", "COVID-19", 0, 256, 4)
    [example], names = blocks("docs/reference/commands.md", "python"), {}
    exec(example, names)
    assert isinstance(names["outcome"], CaseFinding)
