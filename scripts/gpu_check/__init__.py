"""The steps of check-gpu.py."""
