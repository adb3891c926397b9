"""Reading and writing users' files: tables, images and masks."""

from structsparse.io.images import load_masked, save_map, save_mask
from structsparse.io.masks import compute_mask, drop_islands, load_mask
from structsparse.io.tables import Table, read_table, write_csv
from structsparse.io.volumes import Volume

__all__ = [
    "Table",
    "Volume",
    "compute_mask",
    "drop_islands",
    "load_mask",
    "load_masked",
    "read_table",
    "save_map",
    "save_mask",
    "write_csv",
]
