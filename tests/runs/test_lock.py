import errno
import fcntl
import os
import socket
import subprocess

import pytest

from glamor.errors import BadInput
from glamor.runs.folder import RunFolder


@pytest.fixture(params=[errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def _no_flock(request, monkeypatch):
    def flock(*_):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr(fcntl, "flock", flock)


pytestmark = pytest.mark.usefixtures("_no_flock")


def test_without_flock_a_folder_still_has_one_owner_at_a_time(tmp_path):
    (tmp_path / ".lock").touch()  # as in a run that was copied from another file system
    with RunFolder(tmp_path).own():
        refusal = pytest.raises(BadInput, match=f"locked by process {os.getpid()} on ")
        with refusal, RunFolder(tmp_path).own():
            pass
    with RunFolder(tmp_path).own() as folder:
        assert folder.holds_run()


def test_a_dead_owners_lock_is_taken_over_here_and_named_if_it_is_another_nodes(tmp_path):
    with subprocess.Popen(["true"]) as dead:
        dead.wait()
    file = tmp_path / ".owner"
    file.write_text(f"{dead.pid}\nnode7\n")
    with pytest.raises(BadInput) as error, RunFolder(tmp_path).own():
        pass
    assert f"on node7; stop that first, or if it was killed, delete {file}" in str(error.value)
    file.write_text(f"{dead.pid}\n{socket.gethostname()}\n")
    with RunFolder(tmp_path).own():
        assert file.read_text().startswith(f"{os.getpid()}\n")
    assert not file.exists()
