"""Bytes to lines: compression, encodings and line ends."""
