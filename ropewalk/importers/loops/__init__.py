"""Loop nests in C and MLIR. Both become one `Program`, in which `recognise` finds the sum of products."""
