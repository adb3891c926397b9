"""Reading and writing users' files: tables, images, masks and surfaces."""

from structsparse.io.cdf import ProbeMap, read_cdf, read_probe_map
from structsparse.io.cel import Cel, read_cel
from structsparse.io.features import read_feature_table
from structsparse.io.frames import Frame
from structsparse.io.geo import Platform, Series, read_platform, read_series
from structsparse.io.images import load_masked, save_map, save_mask
from structsparse.io.masks import compute_mask, drop_islands, load_mask
from structsparse.io.surfaces import Surface, read_maps, read_surface, save_gifti
from structsparse.io.tables import Table, read_table, write_csv, write_matrix
from structsparse.io.volumes import Volume, read_volume

__all__ = [
    "Cel",
    "Frame",
    "Platform",
    "ProbeMap",
    "Series",
    "Surface",
    "Table",
    "Volume",
    "compute_mask",
    "drop_islands",
    "load_mask",
    "load_masked",
    "read_cdf",
    "read_cel",
    "read_feature_table",
    "read_maps",
    "read_platform",
    "read_probe_map",
    "read_series",
    "read_surface",
    "read_table",
    "read_volume",
    "save_gifti",
    "save_map",
    "save_mask",
    "write_csv",
    "write_matrix",
]
