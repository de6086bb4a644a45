"""Text normalization, tokenization, duplicate detection, masking and date parsing."""
