import errno
import os
import signal
import stat
import subprocess
import sys

import pytest

import jaxsets as js

fcntl = pytest.importorskip("fcntl")

STALLED_SAVER = """
import os, sys
import jaxsets as js

def stall(descriptor):
    print("writing", flush=True)
    sys.stdin.read()

os.fsync = stall
js.save(sys.argv[1], "new")
"""


def names(folder):
    return {path.name for path in folder.iterdir()}


def test_a_draft_is_kept_while_its_saver_lives_and_cleared_after_a_kill(tmp_path):
    js.save(tmp_path / "a", "old")
    command = [sys.executable, "-c", STALLED_SAVER, tmp_path / "a"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as saver:
        assert saver.stdout.readline() == b"writing\n"
        [draft] = names(tmp_path) - {"a"}
        js.save(tmp_path / "b", 1)
        saver.send_signal(signal.SIGKILL)
        saver.wait()
    assert names(tmp_path) == {"a", "b", draft}
    js.save(tmp_path / "b", 2)
    assert names(tmp_path) == {"a", "b"} and js.load(tmp_path / "a") == "old"


@pytest.mark.parametrize(("module", "step"), [(fcntl, "flock"), (os, "fsync"), (os, "replace")])
def test_a_save_survives_another_at_any_step(tmp_path, monkeypatch, module, step):
    def after_another_save(*arguments):
        monkeypatch.undo()
        js.save(tmp_path / "b", 2)
        return getattr(module, step)(*arguments)

    monkeypatch.setattr(module, step, after_another_save)
    js.save(tmp_path / "a", 1)
    assert {name: js.load(tmp_path / name) for name in names(tmp_path)} == {"a": 1, "b": 2}


def test_a_users_files_are_left_alone(tmp_path):
    for name in (f".{'a' * 32}.tmp", ".jaxsets-notes.draft", f".jaxsets-{'a' * 32}.draft.bak"):
        (tmp_path / name).write_text("mine")
    (tmp_path / f".jaxsets-{'b' * 32}.draft").symlink_to(tmp_path / ".jaxsets-notes.draft")
    before = names(tmp_path)
    js.save(tmp_path / "a", 1)
    assert names(tmp_path) == before | {"a"}


@pytest.mark.parametrize(
    "write",
    [lambda path: js.save(path, 1), lambda path: js.Study(js.sites.Box([0], [1]), 1, path=path)],
    ids=["archive", "journal"],
)
def test_the_folder_is_synced_once_it_holds_the_file(tmp_path, monkeypatch, write):
    synced = {}
    monkeypatch.setattr(
        os, "fsync", lambda fd: synced.update({os.fstat(fd).st_ino: names(tmp_path)})
    )
    write(tmp_path / "a")
    assert synced[tmp_path.stat().st_ino] == {"a"}


def test_saving_needs_neither_locks_nor_folder_syncs(tmp_path, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    def files_only(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(fcntl, "flock", no_locks)
    monkeypatch.setattr(os, "fsync", files_only)
    perhaps_live = tmp_path / f".jaxsets-{'a' * 32}.draft"
    perhaps_live.touch()
    js.save(tmp_path / "a", 1)
    assert js.load(tmp_path / "a") == 1 and perhaps_live.exists()
