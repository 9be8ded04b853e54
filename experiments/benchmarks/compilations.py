"""Count the programs that XLA compiles."""

import contextlib
from collections.abc import Generator

import jax

EVENT = "/jax/core/compile/backend_compile_duration"


@contextlib.contextmanager
def compilations() -> Generator[list[str]]:
    """A list that gains the name of each program, also of one from the persistent cache."""
    names: list[str] = []

    def listen(event: str, duration: float, **details: str | int) -> None:
        if event == EVENT:
            names.append(str(details["fun_name"]))

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield names
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
