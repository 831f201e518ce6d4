"""`sgr inspect`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sgr_keras.console import err, out
from sgr_keras.errors import InputError


def inspect(
    data: Annotated[
        str, Argument(metavar="DATA", help="A data set's folder, archive or dataset.yaml, or cifar100.")
    ],
    data_format: Annotated[
        str | None, Option("--format", help="The data's format. [default: detected]")
    ] = None,
    sheet: Annotated[
        Path | None, Option(help="Where to draw the contact sheet, .jpg or .png. [default: a temporary file]")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, and draw a sheet only if asked.")] = False,
    describe: Annotated[
        bool,
        Option("--describe", help="Print the dataset.yaml that the data is read by, and decode no photo."),
    ] = False,
) -> None:
    """Check and summarise a data set. Ends with status 2 if it has problems."""
    from sgr_keras.data import check_dataset, open_dataset
    from sgr_keras.reports.dataset import print_description, print_summary, tag_counts
    from sgr_keras.reports.dataset_sheet import check_sheet_path, save_contact_sheet

    if describe:
        if sheet or as_json:
            raise InputError("--describe prints only YAML, so it cannot go with --json or --sheet.")
        print_description(open_dataset(data, data_format))
        return
    if sheet:
        check_sheet_path(sheet)
    with err.status("Reading every photo and label"):
        summary = check_dataset(open_dataset(data, data_format))
    if as_json:
        print(json.dumps(summary.to_dict() | {"tags": tag_counts(summary.dataset)}, indent=2))
    else:
        print_summary(summary)
    if (sheet or not as_json) and (path := save_contact_sheet(summary, sheet)):
        (err if as_json else out).print(f"Contact sheet: {path}")
    summary.raise_problems(limit=None)
