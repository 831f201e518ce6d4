"""A SavedModel's signature for photos as files. It does in TensorFlow's ops what `Preprocessing` says."""

from collections.abc import Callable

import tensorflow as tf

from sgr_keras.inference.description import Description
from sgr_keras.preprocessing import PADDING, Preprocessing

_HEADER_BYTES = 1 << 16  # EXIF comes first in a JPEG, and is no longer than this.
# The start of EXIF's orientation entry (tag 0x0112, one short), in both byte orders. Its value follows.
_ORIENTATION_ENTRIES = [[0x12, 1, 3, 0, 1, 0, 0, 0], [1, 0x12, 0, 3, 0, 0, 0, 1]]


def can_serve_encoded(described: Description) -> bool:
    """The signature gives one 8-bit RGB or grey input for each file."""
    return (
        not described.preprocessing.window and not described.preprocessing.white and described.channels != 4
    )


def encoded_signature(
    serve: Callable[[tf.Tensor], tf.Tensor], described: Description
) -> "tf.types.experimental.PolymorphicFunction":
    def prepare(file: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        photo = tf.cast(tf.io.decode_image(file, channels=3, expand_animations=False), tf.float32)
        photo.set_shape((None, None, 3))
        photo, shown = _fitted(_upright(photo, file), described.preprocessing)
        return tf.image.rgb_to_grayscale(photo) if described.channels == 1 else photo, shown

    @tf.function(input_signature=[tf.TensorSpec((None,), tf.string, "files")], autograph=False)
    def serve_encoded(files: tf.Tensor) -> dict[str, tf.Tensor]:
        photos, shown = tf.map_fn(prepare, files, fn_output_signature=(tf.float32, tf.int32))
        scores = serve(photos)
        if described.preprocessing.fit == "pad" and scores.ndim == 4:
            scores = _without_padding(scores, shown, tf.shape(photos)[1:3])
        return {"scores": scores, "classes": tf.argmax(scores, -1, tf.int32)}

    return serve_encoded


def _upright(photo: tf.Tensor, file: tf.Tensor) -> tf.Tensor:
    """Turns the photo as its EXIF orientation says, which TensorFlow's decoder does not read."""
    header = tf.cast(tf.io.decode_raw(tf.strings.substr(file, 0, _HEADER_BYTES), tf.uint8), tf.int32)
    entries = tf.signal.frame(header, 10, 1)
    found = tf.reduce_any(tf.reduce_all(entries[:, None, :8] == _ORIENTATION_ENTRIES, -1), -1)
    values = tf.reduce_sum(tf.boolean_mask(entries[:, 8:], found), -1)  # One of the two bytes is zero.
    orientation = tf.concat([values, [1]], 0)[0]

    def among(*orientations: int) -> tf.Tensor:
        return tf.reduce_any(orientation == list(orientations))

    turned = tf.cond(among(5, 6, 7, 8), lambda: tf.transpose(photo, (1, 0, 2)), lambda: photo)
    mirrored_axes = tf.where([among(3, 4, 7, 8), among(2, 3, 6, 7)])[:, 0]
    return tf.ensure_shape(tf.reverse(turned, mirrored_axes), (None, None, 3))


def _fitted(photo: tf.Tensor, preprocessing: Preprocessing) -> tuple[tf.Tensor, tf.Tensor]:
    """The model's input, and the size of the photo inside it."""
    size, own = preprocessing.size, tf.shape(photo)[:2]
    if size is None:
        return photo, own
    if preprocessing.fit == "stretch":
        return tf.image.resize(photo, size, antialias=True), tf.constant(size)
    sides = tf.cast(own, tf.float64)
    shown = tf.maximum(1, tf.cast(tf.round(sides * tf.reduce_min(size / sides)), tf.int32))
    resized = tf.image.resize(photo, shown, antialias=True)
    return tf.image.pad_to_bounding_box(resized - PADDING, 0, 0, *size) + PADDING, shown


def _without_padding(scores: tf.Tensor, shown: tf.Tensor, input_size: tf.Tensor) -> tf.Tensor:
    """Stretches each photo's part of the scores over all of them, so that a batch keeps one shape."""
    size = tf.shape(scores)[1:3]
    kept = tf.maximum(1, tf.cast(tf.round(shown * size / input_size), tf.int32))

    def stretched(pair: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        own, sides = pair
        return tf.image.resize(own[: sides[0], : sides[1]], size)

    return tf.map_fn(stretched, (scores, kept), fn_output_signature=tf.float32)
