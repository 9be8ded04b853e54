"""Test objectives for layout design."""

from jaxsets.problems.borssele import Borssele
from jaxsets.problems.farms import iea37_energies, iea37_energy, wake_mimic

__all__ = ["Borssele", "iea37_energies", "iea37_energy", "wake_mimic"]
