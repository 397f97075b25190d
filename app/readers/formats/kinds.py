"""Telling a file's format from its first bytes."""

import re

HEAD_BYTES = 4096

# Pictures go by Pillow's names, which keeps its other, rarely tested decoders out of reach.
_PICTURES = {
    "PNG": rb"\x89PNG",
    "JPEG": rb"\xff\xd8\xff",
    "PPM": rb"P[1-6]\s+[#\d]",
    "BMP": rb"BM.{12}.\0\0\0",
    "GIF": rb"GIF8[79]a",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "WEBP": rb"RIFF.{4}WEBP",
    "AVIF": rb".{4}ftyp(?:avi[fs]|m[is]f1.{4}(?:.{4}){0,7}?avi[fs])",
    "JPEG2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "HEIF": rb".{4}ftyp(?:he[iv][cxms]|m[is]f1)",
}
_OTHERS = {
    "npy": rb"\x93NUMPY",
    "zip": rb"PK(?:\x03\x04|\x05\x06)",
    "gzip": rb"\x1f\x8b",
    "xz": rb"\xfd7zXZ\0",
    "bzip2": rb"BZh[1-9]1AY&SY",
    "tar": rb".{257}ustar(?:\0|  \0)",
    "matlab_hdf5": rb"MATLAB.{506}\x89HDF",
    "matlab": rb".{124}(?:\0\x01IM|\x01\0MI)",
    "hdf5": rb"(?:.{512}|.{1024}|.{2048})??\x89HDF\r\n",
    "idx": rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x08]",
    "json": rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*["}]|\[\s*[-\[\]{"\d])|\xff\xfe[{\[]\0',
    "text": rb"\xff\xfe|\xfe\xff|(?!%PDF)[^\0-\x08\x0e-\x19]+\Z",
}
_SIGNATURES = re.compile(
    b"|".join(
        b"(?P<%s>%s)" % (kind.encode(), sign) for kind, sign in (_PICTURES | _OTHERS).items()
    ),
    re.DOTALL,
)
PICTURE_KINDS = frozenset(_PICTURES)

PICTURE_SUFFIX = re.compile(r"\.(png|jpe?g|jfif|p[bgpn]m|bmp|gif|tiff?|webp|hei[cf]|avif)$", re.I)
DATA_SUFFIX = re.compile(r"\.(np[yz]|mat|h5|hdf5?|zip|tar|t?gz)$", re.I)
_SYSTEM_FILE = re.compile(
    r"(^|/)(__MACOSX|\.git|\.ipynb_checkpoints|\.thumbnails|@eaDir)/"
    r"|(^|/)(\.[^/]*|(eh)?thumbs\.db|desktop\.ini|Icon\r)$",
    re.I,
)
_DOCUMENT = re.compile(
    r"(^|/)(read[-_ ]?me|licen[cs]e|copying|notice|changelog|citation)[^/]*(?<!\.[ct]sv)$"
    r"|\.(md|rst|names|html?|xml|ya?ml|py|m|ipynb|log)$",
    re.I,
)


def kind_of(path: str, head: bytes) -> str:
    """A picture format, a key of _OTHERS, "document", "empty" or "unknown"."""
    found = _SIGNATURES.match(head)
    kind = str(found.lastgroup) if found else "unknown" if head else "empty"
    if kind == "unknown" and path.lower().endswith(".mat"):
        return "matlab"  # version 4 has no signature
    if kind in ("text", "json", "unknown", "empty"):
        if PICTURE_SUFFIX.search(path) or DATA_SUFFIX.search(path):
            return "unknown" if head else "empty"
        if _DOCUMENT.search(path):
            return "document"
        if kind == "text" and path.lower().endswith(".json"):
            return "json"
    return kind


def is_system_file(path: str) -> bool:
    return _SYSTEM_FILE.search(path) is not None
