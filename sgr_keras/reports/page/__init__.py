"""`sgr evaluate --report`: one HTML file, with no script and nothing to fetch."""

from sgr_keras.reports.page.writing import check_report_path, write_report

__all__ = ["check_report_path", "write_report"]
