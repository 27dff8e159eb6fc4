//! Differential properties and fuzz targets.
