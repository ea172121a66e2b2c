"""What Python programs call, without Spark."""
