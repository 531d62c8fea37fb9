"""Simulated steel spectra: a plasma in local equilibrium, seen by three CCDs."""
