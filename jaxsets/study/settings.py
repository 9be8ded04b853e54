"""What defines a study, and the first line of its file, which holds all of that but the code."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from jaxsets.core.arguments import whole
from jaxsets.gp.observations import check_kernel_for_gp
from jaxsets.pairwise import Kernel
from jaxsets.sites import from_description
from jaxsets.study import records
from jaxsets.study.formulas import Formulas
from jaxsets.study.records import Record
from jaxsets.study.space import Space
from jaxsets.study.trials import SIGNS, Simulator, checked_direction


@dataclasses.dataclass(frozen=True, eq=False)
class Settings:
    """A study that was opened without its code can be read and told, but not asked."""

    space: Space
    seed: int
    direction: str | tuple[str, ...]
    kernel: Kernel | None
    formulas: Formulas
    cheap: Simulator | None
    #: How many functions or kernels the study has of each name. None in a file of format 1 or 2.
    code: dict[str, int] | None = None

    def __post_init__(self) -> None:
        if self.cheap is not None and not callable(self.cheap):
            raise TypeError(f"cheap must be a function of a layout, not {self.cheap!r:.200}.")
        if self.kernel is not None:
            check_kernel_for_gp(self.kernel)
            if self.cheap is not None:
                raise ValueError("cheap= guides the default model, so it cannot go with kernel=.")

    @property
    def signs(self) -> np.ndarray:
        """For each objective, the factor that makes more of it better."""
        return np.array([SIGNS[name] for name in np.atleast_1d(self.direction)])

    @property
    def given(self) -> dict[str, int]:
        """As ``code``, for what this process has."""
        single = {"kernel": self.kernel, "known": self.formulas.known, "cheap": self.cheap}
        counts = {name: int(value is not None) for name, value in single.items()}
        counts["constraints"] = len(self.formulas.limits)
        return {name: count for name, count in counts.items() if count}

    def for_file(self, path: Path | None) -> Settings:
        """With the record of code that an existing study has, or else that of a new one."""
        if path is None or (header := records.header(path)) is None:
            return dataclasses.replace(self, code=self.given)
        if not isinstance(code := header.get("code"), dict | None):
            raise records.damaged(path, 1, "its record of code is no object")
        for name, count in self.given.items():
            if name != "kernel" and (stored := (code or {}).get(name, 0)) != count:
                raise ValueError(
                    f"{path} holds a study with {stored} function(s) as {name}=, and not {count}. "
                    "The file is untouched. To change that, tell its trials to a new study."
                )
        return dataclasses.replace(self, code=code)

    def require(self, purpose: str, *names: str) -> None:
        """Refuse to go on without any of this code that the study has."""
        if missing := [n for n in names if n in (self.code or {}) and n not in self.given]:
            arguments = ", ".join(f"{name}=..." for name in missing)
            raise ValueError(
                f"This study was made with {' and '.join(missing)}, and its file holds no code. "
                f"To {purpose}, open it as Study.open(path, {arguments})."
            )

    def describe(self) -> Record:
        """The settings in a file's first line."""
        own = {"seed": self.seed, "direction": self.direction, "code": self.code}
        return self.space.describe() | own


def stored_arguments(path: Path) -> dict[str, Any]:
    """Those of `Study` that a file holds."""
    if (header := records.header(path)) is None:
        raise FileNotFoundError(f"There is no study in {path}.")
    try:
        found: Record = {name: header.get(name) for name in ("kinds", "start", "max_move")}
        found |= {"site": from_description(header["site"]), "n": header["n"]}
        Space.of(**found)
        direction = checked_direction(header["direction"])
        return found | {"seed": whole("seed", header["seed"]), "direction": direction}
    except (KeyError, TypeError, ValueError) as error:
        raise records.damaged(path, 1, repr(error)) from error
