"""Networks and training loops. The only package that imports torch."""
