"""HTML pages for the people who approve rules. Each is one file that works offline.

A page gets passed around. So it takes only counts from a table, unless it is asked for rows.
"""

from rulebridge.pages.report.change import diff_report
from rulebridge.pages.report.page import report

__all__ = ["diff_report", "report"]
