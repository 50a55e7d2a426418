import threading

import pytest

from app.cli.supervisor import Supervisor
from tests.servers import wait_until


@pytest.mark.parametrize("spare", [False, True])
def test_a_child_that_can_not_start_stops_the_site_unless_it_is_spare(spare, caplog):
    given_up = threading.Event()
    with Supervisor(given_up.set) as supervisor:
        supervisor.keep("child", "json.tool", "--no-such-option", spare=spare)
        wait_until(lambda: given_up.is_set() or "runs without it" in caplog.text, "the child to end")
    assert (given_up.is_set(), supervisor.failed) == ((False, None) if spare else (True, "child"))
