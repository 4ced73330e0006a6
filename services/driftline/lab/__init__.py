"""Experiments: scripted and model-driven drift loops, and the calibration study."""
