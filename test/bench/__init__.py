"""Measures the extension's targets beside their baselines; docs/benchmarks.md has the methods."""
