"""Every file format, and telling a file's format from its first bytes."""

import re
from importlib import import_module
from typing import TYPE_CHECKING

from tensormachines.app.readers.formats import compressed, npy, others
from tensormachines.app.readers.formats.format import File, Format, Reader
from tensormachines.app.readers.formats.matlab import read_matlab
from tensormachines.app.readers.formats.tars import untar
from tensormachines.app.readers.formats.zips import unzip

if TYPE_CHECKING:
    from tensormachines.app.readers.contents import Contents

HEAD_BYTES = 4096

_PLAIN = ("text", "json", "unknown", "empty")


def _picture(file: File, contents: "Contents") -> None:
    contents.add_picture(file)


def _table(file: File, contents: "Contents") -> None:
    contents.add_table(file)


def _lazy(module: str) -> Reader:
    """The `read` of a module in this package, which is imported only once a file needs it."""
    return lambda file, contents: import_module(f"{__package__}.{module}").read(file, contents)


# The first signature that fits wins.
_FORMATS = (
    Format(
        "dicom",
        rb".{128}DICM",
        "dcm dicom",
        others.refuse("a DICOM file", "save its pixels as 16-bit PNG or .npy, as pydicom can"),
        within=("unknown", "idx"),
    ),
    # Pictures go by Pillow's names, which keeps its other, rarely tested decoders out of reach.
    Format("PNG", rb"\x89PNG", "png", _picture),
    Format("JPEG", rb"\xff\xd8\xff", "jpg jpeg jfif", _picture),
    Format("PPM", rb"P[1-6]\s+[#\d]", "pbm pgm ppm pnm", _picture),
    Format("BMP", rb"BM.{12}.\0\0\0", "bmp", _picture),
    Format("GIF", rb"GIF8[79]a", "gif", _picture),
    Format("TIFF", rb"II[*+]\0|MM\0[*+]", "tif tiff", _picture),
    Format("WEBP", rb"RIFF.{4}WEBP", "webp", _picture),
    Format("AVIF", rb".{4}ftyp(?:m[is]f1(?:.{4}){1,8}?)?avi[fs]", "avif", _picture),
    Format("HEIF", rb".{4}ftyp(?:he[iv][cxms]|m[is]f1)", "heic heif", _picture),
    Format("JPEG2000", rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51", "jp2 j2k jpf jpx j2c", _picture),
    Format("npy", rb"\x93NUMPY", "npy", npy.read_npy),
    Format("npz", suffixes="npz", read=npy.read_npz, within=("zip",)),
    Format("zip", rb"PK(?:\x03\x04|\x05\x06)", "zip", unpack=unzip),
    Format("gzip", rb"\x1f\x8b", "gz tgz", unpack=compressed.gunzip),
    Format("xz", rb"\xfd7zXZ\0", "xz txz", unpack=compressed.unxz),
    Format("bzip2", rb"BZh[1-9]1AY&SY", "bz2 tbz2 tbz", unpack=compressed.bunzip),
    Format("tar", rb".{257}ustar(?:\0|  \0)", "tar", unpack=untar),
    Format("matlab_hdf5", rb"MATLAB.{506}\x89HDF", read=_lazy("hdf5")),
    # Version 4 has no signature.
    Format("matlab", rb".{124}(?:\0\x01IM|\x01\0MI)", "mat", read_matlab, within=("unknown",)),
    Format("hdf5", rb"(?:.{512}|.{1024}|.{2048})??\x89HDF\r\n", "h5 hdf hdf5", _lazy("hdf5")),
    Format("idx", rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x08]", read=npy.read_idx),
    Format("parquet", rb"PAR1[^ -~]", "parquet", _lazy("parquet")),
    Format("workbook", rb"\xd0\xcf\x11\xe0", "xlsx xlsm xlsb xls ods", _table, within=("zip",)),
    Format(
        "nifti",
        rb".{344}n[+i]1\0|.{4}n[+i]2\0\r\n",
        "nii",
        others.refuse("a NIfTI volume", "save its array as .npy, as nibabel can"),
        within=_PLAIN,
    ),
    Format(
        "other_picture",
        rb"\xff\x0a|\0\0\0\x0cJXL |8BPS\0|v/1\x01",
        "jxl psd exr svg tga pcx ico",
        others.refuse("a picture in a rare format", "save it as PNG, JPEG or TIFF"),
        within=_PLAIN,
    ),
    Format(
        "other_archive",
        rb"7z\xbc\xaf\x27\x1c|Rar!\x1a|\x28\xb5\x2f\xfd",
        read=others.refuse("a 7z, RAR or Zstandard archive", "pack it as zip or tar"),
    ),
    Format(
        "arrow",
        rb"ARROW1\0",
        "arrow feather",
        others.refuse("an Arrow or Feather table", "save it as Parquet"),
        within=("unknown",),
    ),
    Format(
        "pickle",
        suffixes="pkl pickle joblib pt pth",
        read=others.refuse("a Python pickle", "save its arrays as .npz"),
        within=("zip", *_PLAIN),
    ),
    Format(
        "document",
        rb"%PDF",
        "doc docx odt ppt pptx odp md rst names htm html xml yml yaml py m ipynb log",
        others.skip("A document."),
        within=("zip", "workbook", *_PLAIN),
    ),
    Format(
        "json",
        rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*["}]|\[\s*[-\[\]{"\d])|\xff\xfe[{\[]\0',
        "json jsonl ndjson",
        _table,
        within=("text",),
    ),
    Format("text", rb"\xff\xfe|\xfe\xff|[^\0-\x08\x0e-\x19]+\Z", "txt arff ts svm libsvm", _table),
    Format("csv", suffixes="csv tsv", read=_table, within=("unknown",)),  # to name its bad bytes
    Format("system", read=others.skip("A system file.")),
    Format("empty", read=others.read_empty),
    Format("damaged", read=others.read_damaged),
    Format("unknown", read=others.read_unknown),
)

FORMATS = {one.name: one for one in _FORMATS}
_BY_SUFFIX = {suffix: one for one in _FORMATS for suffix in one.suffixes.split()}
_SIGNATURES = re.compile(
    b"|".join(b"(?P<%s>%s)" % (f.name.encode(), f.signature) for f in _FORMATS if f.signature),
    re.DOTALL,
)
_SYSTEM_FILE = re.compile(
    r"(^|/)(__MACOSX|\.git|\.ipynb_checkpoints|\.thumbnails|@eaDir)/"
    r"|(^|/)(\.[^/]*|(eh)?thumbs\.db|desktop\.ini|Icon\r)$",
    re.I,
)
_DOCUMENT_NAME = re.compile(
    r"(^|/)(read[-_ ]?me|licen[cs]e|copying|notice|changelog|citation"
    r"|data(set)?[-_](description|infos?\.json|metadata\.json))[^/]*(?<!\.[ct]sv)$",
    re.I,
)


def kind_of(path: str, head: bytes) -> str:
    """The name of a file's format. Its content decides, unless that is too plain to tell."""
    found = _SIGNATURES.match(head)
    kind = str(found.lastgroup) if found else "unknown" if head else "empty"
    named = _named_format(path)
    if named and kind in named.within:
        kind = named.name
    if kind not in _PLAIN:
        return kind
    if named and named.read is not _table:
        return "damaged"
    return "document" if _DOCUMENT_NAME.search(path) else kind


def is_system_file(path: str) -> bool:
    return _SYSTEM_FILE.search(path) is not None


def is_picture(kind: str) -> bool:
    return FORMATS[kind].read is _picture


def stem(path: str) -> str:
    """A file's name without its folders and the suffixes of known formats."""
    name = path.rpartition("/")[2]
    while (named := _named_format(name)) and named.name != "document":
        name = name.rpartition(".")[0]
        if not named.unpack:
            break
    return name


def _named_format(path: str) -> Format | None:
    _, dot, suffix = path.rpartition(".")
    return _BY_SUFFIX.get(suffix.lower()) if dot else None
