"""`report.html`, which `kinetrace.report` makes."""

from kinetrace.report.capture_page import write

__all__ = ["write"]
