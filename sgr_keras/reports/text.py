"""Keeps users' text as text in terminals, plots and CSV files. For HTML, use `html.escape`."""

import re


def printable(text: str, limit: int | None = None) -> str:
    """One line without control characters, cut to `limit` characters with an ellipsis."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text)
    return text if limit is None or len(text) <= limit else f"{text[: limit - 1]}…"


def plot_text(text: str, limit: int | None = None) -> str:
    """For matplotlib, which reads `$x$` as mathematics."""
    return printable(text, limit).replace("$", r"\$")


def csv_cell(text: str) -> str:
    """For `csv.writer`. A leading apostrophe stops spreadsheets from running `=1+1` as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
