"""Word vectors, word lists and Hugging Face encoders."""
