"""Species sampling: truths, methods and reports."""
