"""The systolic array, on streams and on memory."""
