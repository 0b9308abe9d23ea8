import gzip
import struct
import zlib
from contextlib import suppress
from itertools import groupby

import cv2
import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from making import compressed, image

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.pipeline.messages.encoding import to_millimetres
from depth_completion_ros.pipeline.messages.images import decode_colour, decode_depth

MILLIMETRES = np.array([[2000, 0, 65535], [500, 12345, 2000]], np.uint16)
METRES = np.array([[2, 0, 0], [0.5, 12.345, 2]], np.float32)
RGB = np.zeros((16, 32, 3), np.uint8) + np.uint8([200, 90, 30])
NO_QUANTISATION = bytes(12)


def png(values):
    return cv2.imencode(".png", values)[1].tobytes()


def zstd(message, pack=gzip.compress):
    """As zstd_image_transport's publisher packs it."""
    sizes = message.height, message.width, message.is_bigendian, message.step, len(message.encoding)
    return compressed(struct.pack("<IIBII", *sizes) + message.encoding.encode() + pack(message.data), "zstd")


def rvl(values):
    """After Wilson, "Fast Lossless Depth Image Compression" (2017)."""
    numbers, previous = [0] if values.flat[0] else [], 0
    for filled, run in groupby(map(int, values.flat), bool):
        run = list(run)
        numbers.append(len(run))
        for value in run if filled else ():
            numbers.append(2 * (value - previous) if value >= previous else 2 * (previous - value) - 1)
            previous = value
    digits = ""
    for number in numbers + [0] * (not values.flat[-1]):
        octal = f"{number:o}"[::-1]
        digits += "".join(f"{int(digit) + 8:x}" for digit in octal[:-1]) + octal[-1]
    words = [int(digits[first : first + 8].ljust(8, "0"), 16) for first in range(0, len(digits), 8)]
    return NO_QUANTISATION + struct.pack(f"<II{len(words)}I", *values.shape[::-1], *words)


@pytest.mark.parametrize(
    "message",
    [
        image(MILLIMETRES, "16UC1"),
        image(MILLIMETRES, "mono16", row_padding=5),
        image(MILLIMETRES.astype(">u2"), "16UC1"),
        image(np.where(METRES > 0, METRES, np.nan).astype(">f4"), "32FC1", row_padding=3),
        image(METRES, "32FC1"),
        compressed(png(MILLIMETRES), "16UC1; png compressed "),
        compressed(NO_QUANTISATION + png(MILLIMETRES), "16UC1; compressedDepth png"),
        compressed(NO_QUANTISATION + png(MILLIMETRES), "16UC1; compressedDepth"),
        compressed(rvl(MILLIMETRES), "16UC1; compressedDepth rvl"),
        compressed(png(MILLIMETRES), "png"),
        zstd(image(MILLIMETRES.astype(">u2"), "16UC1", row_padding=2)),
        zstd(image(METRES, "32FC1")),
        zstd(image(METRES, "32FC1"), zstandard.compress),
    ],
)
def test_every_depth_encoding_gives_the_same_metres(message):
    assert np.allclose(decode_depth(message), METRES, rtol=1e-6, atol=0)


def test_float_compressed_depth_is_dequantised():
    scale, offset = 100 * 101, 1 - 100 * 101 / 20
    inverse = np.where(METRES > 0, scale / np.maximum(METRES, 0.1) + offset, 0).round().astype(np.uint16)
    message = compressed(struct.pack("<iff", 0, scale, offset) + png(inverse), "32FC1; compressedDepth png")
    assert np.allclose(decode_depth(message), METRES, rtol=1e-3, atol=0)


@given(arrays(np.uint16, (5, 7), elements=st.integers(0, 65534) | st.just(0)))
def test_rvl_is_lossless(values):
    assert np.array_equal(decode_depth(compressed(rvl(values), "16UC1; compressedDepth rvl"), unit_m=1), values)


def test_infinities_stay_and_units_scale():
    assert decode_depth(image(np.float32([[-np.inf, np.inf, -1]]), "32FC1")).tolist() == [[-np.inf, np.inf, 0]]
    assert decode_depth(image(np.uint16([[8000]]), "16UC1"), 0.00025) == pytest.approx(2)


def test_what_does_not_fit_16_bits_becomes_zero():
    assert to_millimetres(np.float32([70, 65.6, 65, 2.0004, np.nan, np.inf, -np.inf])).tolist() == [
        0,
        0,
        65000,
        2000,
        0,
        0,
        0,
    ]


# BT.601 of the test colour.
LUMA, BLUE_DIFFERENCE, RED_DIFFERENCE = 116, 85, 181


@pytest.mark.parametrize(
    "message",
    [
        image(RGB, "rgb8", row_padding=2),
        image(RGB[..., ::-1], "bgr8"),
        image(np.dstack([RGB, RGB[..., 0]]), "rgba8"),
        image(np.dstack([RGB[..., ::-1], RGB[..., 0]]), "bgra8"),
        image(np.tile(np.uint8([[LUMA, BLUE_DIFFERENCE], [LUMA, RED_DIFFERENCE]]), (16, 16, 1)), "yuv422_yuy2"),
        image(np.tile(np.uint8([[BLUE_DIFFERENCE, LUMA], [RED_DIFFERENCE, LUMA]]), (16, 16, 1)), "yuv422"),
        image(np.tile(np.uint8([[200, 90], [90, 30]]), (8, 16)), "bayer_rggb8"),
        image(np.tile(np.uint8([[90, 30], [200, 90]]), (8, 16)), "bayer_gbrg8"),
        compressed(png(RGB[..., ::-1]), "rgb8; png compressed bgr8"),
        compressed(cv2.imencode(".jpg", RGB[..., ::-1])[1], "jpeg"),
    ],
)
def test_every_colour_encoding_gives_the_same_image(message):
    assert np.abs(decode_colour(message).astype(int) - RGB).max() <= 3


# Four patches, so that a swap of rows, columns, planes or channels shows.
PATCHES = np.uint8([[[200, 90, 30], [20, 160, 70]], [[60, 40, 220], [128, 128, 128]]]).repeat(16, 0).repeat(24, 1)
DEEP = PATCHES * np.uint16(257)


def mosaic(values, pattern):
    channels = np.reshape(["rgb".index(letter) for letter in pattern], (2, 2))
    return np.take_along_axis(values, np.tile(channels, (16, 24))[..., None], 2)[..., 0]


def semi_planar(encoding, row_padding=0, step=None):
    matrix = [[65.481, 128.553, 24.966], [-37.797, -74.203, 112], [112, -93.786, -18.214]]  # BT.601
    yuv = np.rint(PATCHES / 255 @ np.transpose(matrix) + [16, 128, 128]).astype(np.uint8)
    yuv = np.pad(yuv, ((0, 0), (0, row_padding), (0, 0)))
    chroma = {"nv12": yuv[::2, ::2, 1:], "nv21": yuv[::2, ::2, :0:-1], "nv24": yuv[..., 1:]}[encoding.lower()]
    message = image(yuv[..., 0], encoding)
    message.width, message.step, message.data = 48, step or message.step, np.append(message.data, chroma)
    return message


@pytest.mark.parametrize(
    "message",
    [
        *(semi_planar(encoding, padding) for encoding in ("nv12", "nv21", "nv24") for padding in (0, 16)),
        semi_planar("NV12", step=72),
        semi_planar("nv24", step=144),
        image(DEEP, "rgb16"),
        image(DEEP[..., ::-1].astype(">u2"), "bgr16", row_padding=3),
        image(np.dstack([DEEP, DEEP[..., 0]]), "rgba16"),
        *(image(mosaic(DEEP, pattern), f"bayer_{pattern}16") for pattern in ("rggb", "bggr", "gbrg", "grbg")),
        compressed(png(mosaic(PATCHES, "grbg")), "bayer_grbg8; png compressed "),
        compressed(png(mosaic(DEEP, "bggr")), "bayer_bggr16; png compressed "),
        compressed(png(PATCHES[..., ::-1]), "bayer_rggb8; png compressed bgr8"),
        compressed(png(DEEP[..., ::-1]), "rgb16; png compressed bgr16"),
        compressed(png(np.dstack([PATCHES[..., ::-1], PATCHES[..., 0]])), "png"),
        zstd(image(PATCHES[..., ::-1], "bgr8")),
        zstd(semi_planar("nv21")),
    ],
)
def test_planar_deep_and_packed_colour_give_the_same_image(message):
    # A mosaic blurs the patches' borders.
    away_from_borders = np.ix_(np.r_[:14, 18:32], np.r_[:22, 26:48])
    assert np.abs(decode_colour(message).astype(int) - PATCHES)[away_from_borders].max() <= 2


@pytest.mark.parametrize("message", [image(DEEP[..., 0], "mono16"), compressed(png(DEEP[..., 0]), "mono16; png")])
def test_16_bit_mono_is_grey(message):
    assert np.array_equal(decode_colour(message), PATCHES[..., [0, 0, 0]])


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (image(RGB[..., 0], "nv12"), "needs 768 bytes and even sides, and holds 512"),
        (compressed(b"short", "zstd"), "zstd image is damaged"),
        (compressed(struct.pack("<IIBII", 2, 2, 0, 6, 4) + b"rgb8 not packed", "zstd"), "zstd image is damaged"),
        (compressed(struct.pack("<IIBII", 60000, 60000, 0, 6, 0), "zstd"), "over the limit"),
        (compressed(zstd(image(PATCHES, "rgb8")).data[:50], "zstd"), "but it holds"),
    ],
)
def test_bad_colour_is_refused_with_its_cause(message, cause):
    with pytest.raises(BadInputError, match=cause):
        decode_colour(message)


def test_mono_is_grey():
    assert np.array_equal(decode_colour(image(RGB[..., 1], "mono8")), np.full_like(RGB, 90))


def claiming(width, height):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 16, 0, 0, 0, 0)
    whole = png(MILLIMETRES)
    return whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (image(RGB, "rgb8"), "encoding 'rgb8'"),
        (compressed(cv2.imencode(".jpg", RGB)[1], "jpeg"), "not 16-bit depth"),
        (compressed(b"nonsense", "16UC1; png compressed"), "no readable PNG"),
        (compressed(claiming(9000, 9000), "16UC1; png compressed"), "9000x9000, over the limit"),
        (compressed(claiming(60000, 60000), "16UC1; png compressed"), "more than the limit"),
        (
            compressed(NO_QUANTISATION + struct.pack("<III", 60000, 60000, 0), "16UC1; compressedDepth rvl"),
            "over the limit",
        ),
        (compressed(rvl(MILLIMETRES)[:-4], "16UC1; compressedDepth rvl"), "RVL depth image is damaged"),
    ],
)
def test_bad_depth_is_refused_with_its_cause(message, cause):
    with pytest.raises(BadInputError, match=cause):
        decode_depth(message)


@given(st.integers(0, 200), st.binary(min_size=1, max_size=6), st.sampled_from(["png", "rvl"]))
def test_damaged_payloads_decode_or_are_refused(place, noise, kind):
    whole = rvl(MILLIMETRES) if kind == "rvl" else NO_QUANTISATION + png(MILLIMETRES)
    place %= len(whole)
    with suppress(BadInputError):
        depth = decode_depth(
            compressed(whole[:place] + noise + whole[place + len(noise) :], f"16UC1; compressedDepth {kind}")
        )
        assert depth.dtype == np.float32 and (depth >= 0).all()
