"""One module for each format. To add one, write its `Format` and enter it here."""

from sgr_keras.data.contents import Format
from sgr_keras.data.formats import (
    class_folders,
    coco,
    labelme,
    mask_folders,
    photos,
    published,
    tfrecords,
    yolo,
)

# Evidence for two of these in one folder is a problem.
_GENERAL = {
    "masks": mask_folders.FORMAT,
    "labelme": labelme.FORMAT,
    "coco": coco.FORMAT,
    "yolo": yolo.FORMAT,
    "tfrecord": tfrecords.FORMAT,
}
_UNANNOTATED = {"class-folders": class_folders.FORMAT, "photos": photos.FORMAT}

# Tried in this order, from the most particular layout to the most general.
BY_NAME: dict[str, Format] = (
    published.FORMATS | _GENERAL | {"colour-masks": mask_folders.FORMAT} | _UNANNOTATED
)
GENERAL, UNANNOTATED = list(_GENERAL), list(_UNANNOTATED)
