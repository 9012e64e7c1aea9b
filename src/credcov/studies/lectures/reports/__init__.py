"""The table and figure of each lecture study."""
