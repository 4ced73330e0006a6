import socket

import pytest

from driftline import Client
from tests.sdk.receiver import Receiver
from tests.support import Service


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def client(receiver):
    with Client(receiver.url) as client:
        yield client


@pytest.fixture
def refusing_address():
    """A port that we hold and do not listen on."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{port.getsockname()[1]}"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Service("serve", "--data", tmp_path_factory.mktemp("data")) as service:
        yield service
