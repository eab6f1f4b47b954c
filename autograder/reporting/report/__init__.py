"""The class report: one self-contained HTML page for staff."""

from autograder.reporting.report.page import write_class_report

__all__ = ["write_class_report"]
