"""Run one side of one job: ``child JOB SIDE FOLDER``. Nothing but the job imports a library."""

import contextlib
import importlib
import pickle
import sys
import time
from pathlib import Path

if __name__ == "__main__":
    job, side, folder = sys.argv[1], sys.argv[2], Path(sys.argv[3])
    script = importlib.import_module(f"{__package__}.{side}.{job}")
    inputs, counting = pickle.loads((folder / job).read_bytes()), contextlib.nullcontext([])
    if "jax" in sys.modules:
        counting = importlib.import_module("experiments.benchmarks.compilations").compilations()
    start = time.process_time()
    with counting as programs:
        answer = float(script.main(*inputs))
    report = {"cpu": time.process_time() - start, "programs": len(programs), "answer": answer}
    (folder / "report").write_bytes(pickle.dumps(report))
