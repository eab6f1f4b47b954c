"""Render results and grades as messages, notebooks, feedback pages, reports and CSV."""
