import pytest

from drapnet.diagnosis.diagnoser import Diagnoser


@pytest.fixture(scope="session")
def diagnoser():
    return Diagnoser(device="cpu")
