"""What every kernel rests on: arrays, hashes, compilation and threads."""
