"""Writing a model's masks as a data set that people can correct."""

from sgr_keras.data.drafting.folder import DraftFolder, DraftFormat, changed_masks, check_folder

__all__ = ["DraftFolder", "DraftFormat", "changed_masks", "check_folder"]
