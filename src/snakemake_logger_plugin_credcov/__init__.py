"""Snakemake finds its logger plug-ins by the name of a top-level package."""

from credcov.execution.snakemake.console import LogHandler

__all__ = ["LogHandler"]
