"""Runs the real command on real programs. conftest.py makes fixtures of these parts."""
