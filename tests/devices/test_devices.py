import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

import jaxsets as js


def run_together(*argument_lists):
    command = [sys.executable, str(Path(__file__).with_name("scenarios.py"))]
    # A proxy must not come between two processes on one machine.
    environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    environment.update(JAX_PLATFORMS="cpu", PYTHONPATH=str(Path(js.__file__).parents[1]))
    with ExitStack() as stack:
        processes = [subprocess.Popen([*command, *a], env=environment) for a in argument_lists]
        for process in processes:
            stack.callback(process.kill)
        return [process.wait(timeout=600) for process in processes]


@pytest.mark.slow
def test_several_devices_give_the_values_of_one():
    assert run_together([]) == [0]


def test_two_processes_give_the_values_of_one():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    assert run_together([port, "0"], [port, "1"]) == [0, 0]


def test_what_is_no_mesh_is_refused():
    with pytest.raises(TypeError, match="make_mesh"):
        js.gram(js.kernels.Count(), [[[0.0]]], mesh=4)
