"""Holders in four languages contend on a real store, among faults. See docs/torture.md."""
