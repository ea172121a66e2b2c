"""Finding pairs in two collections."""
