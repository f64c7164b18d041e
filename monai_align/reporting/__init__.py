"""Writing a report from drafts. Nothing here imports torch."""
