"""Tests of the command, C, Python and Node against each other."""
