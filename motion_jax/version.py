"""The package's version, which every dataset and run records."""

__version__ = "0.1.0"
