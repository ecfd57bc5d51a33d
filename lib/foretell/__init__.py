"""Batch jobs on Spark that turn raw files into predictions."""

__version__ = "0.1.0"
