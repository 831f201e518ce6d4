"""Telling what sgr-keras wrote from the user's data."""

from sgr_keras.data.drafts import LEDGER
from sgr_keras.data.listing import File, Listing
from sgr_keras.data.selecting import Selection

SHEET_STAMP = "sgr-keras contact sheet"
_PREDICTION_STAMP = b"sgr-keras prediction"
# A file that marks its whole folder as ours, and what it holds near its start.
_MARKERS = {"run.json": b'"sgr-keras run"', "comparison.json": b'"identity"', "sgr.json": b"{"}
_STAMP_WITHIN = 2048


def own_output(listing: Listing, labels: Selection) -> list[File]:
    """Runs, comparisons, predictions, drafts and contact sheets. Labels that `labels` selects are data."""
    folders = [
        str(file.parent)
        for file in listing.ending(".json")
        if file.name in _MARKERS and len(file.parts) > 1 and _MARKERS[file.name] in listing.start(file)
    ]
    found = Selection(folders).of(listing.files) if folders else []
    drafts = Selection(
        str(f.parent) for f in listing.ending(".jsonl") if f.name == LEDGER and len(f.parts) > 1
    )
    found += [file for file in drafts.of(listing.files) if file not in labels]
    found += [file for file in listing.ending(".csv") if file.name == "predictions.csv"]
    # Predictions may lie among the user's own photos, so each picture answers for itself.
    for file in listing.ending(".png", ".jpg", ".jpeg"):
        start = listing.start(file, _STAMP_WITHIN)
        is_prediction = _PREDICTION_STAMP in start and not (file.suffix == ".png" and file in labels)
        if is_prediction or SHEET_STAMP.encode() in start:
            found.append(file)
    return list(dict.fromkeys(found))
