"""Measurements that the docs report. None of this is installed."""
