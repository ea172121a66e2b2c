"""The jobs: Arrow batches in, batches or sums out. All of them run without a JVM."""
