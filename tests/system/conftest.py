"""Fixtures that run the real daemon. Each fails its test unless the daemon then exits cleanly."""

import contextlib

import pytest

pytest.register_assert_rewrite("service")

from service import Daemon  # noqa: E402


@contextlib.contextmanager
def daemons(tmp_path_factory):
    with contextlib.ExitStack() as running:

        def start(*arguments, **settings):
            daemon = Daemon(tmp_path_factory.mktemp("daemon"), *arguments, **settings)
            running.callback(daemon.stop)
            return daemon.start()

        yield start


@pytest.fixture
def start_daemon(tmp_path_factory):
    """Call it with further flags for a daemon of the test's own."""
    with daemons(tmp_path_factory) as start:
        yield start


@pytest.fixture(scope="module")
def start_module_daemon(tmp_path_factory):
    """The same, for a daemon that a file's tests share."""
    with daemons(tmp_path_factory) as start:
        yield start


@pytest.fixture(scope="module")
def daemon(start_module_daemon):
    """A daemon with two workers, shared by a file's tests."""
    return start_module_daemon("--workers", 2)
