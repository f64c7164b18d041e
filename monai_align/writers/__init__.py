"""Predictions and scores as files and text. Nothing here imports torch."""
