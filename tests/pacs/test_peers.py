import pytest
from typer.testing import CliRunner

from app.cli.main import build
from tests.pacs.network import archive
from tests.servers import HOST, free_port


def peers(*words):
    done = CliRunner().invoke(build("peers"), ["peers", *map(str, words)])
    return done.output + str(done.exception or "")


def test_peers_are_added_replaced_tested_and_removed_by_command(site_environment):
    port = free_port()
    assert peers("add", "ARCHIVE", "--host", HOST) == f"Added ARCHIVE at {HOST}.\n"
    assert "has no port" in peers("echo", "ARCHIVE")
    assert "Replaced" in peers("add", "ARCHIVE", "--host", HOST, "--port", port, "--automatic")
    assert peers("list").splitlines()[1].split() == ["ARCHIVE", HOST, str(port), "automatically"]
    assert "Nothing answers" in peers("echo", "ARCHIVE")
    peers("add", "MISSPELT", "--host", HOST, "--port", port)
    with archive(port):
        assert peers("echo", "ARCHIVE") == "ARCHIVE answered.\n"
        assert "does not answer to MISSPELT" in peers("echo", "MISSPELT")
    assert peers("remove", "ARCHIVE") == "Removed.\n"
    assert "No peer has this AE title" in peers("remove", "ARCHIVE")


@pytest.mark.parametrize(
    ("entry", "named"),
    [
        ({"ae_title": " "}, "AE title"),
        ({"ae_title": "SEVENTEEN_LETTERS"}, "AE title"),
        ({"ae_title": "A\\B"}, "AE title"),
        ({"ae_title": "RÖNTGEN"}, "AE title"),
        ({"host": ""}, "host"),
        ({"host": "0.0.0.0"}, "host"),
        ({"host": "127.0.0.1:104"}, "host"),
        ({"host": "127.0.0.256"}, "host"),
        ({"port": 70000}, "port"),
        ({"automatic": True}, "port"),
    ],
)
def test_a_faulty_peer_is_refused_by_its_fault(client, entry, named):
    admin = client("admin")
    answer = admin.post("/admin/peers", json={"ae_title": "CT1", "host": HOST} | entry)
    assert (answer.status_code, admin.get("/admin/peers").json()) == (422, [])
    assert named in answer.text
