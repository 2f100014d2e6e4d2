"""Results for people to read: tables, pictures and the HTML report."""

from spcrf_cli.report.pictures import overlay

__all__ = ["overlay"]
