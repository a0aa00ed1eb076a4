"""Language models with their weights: from Hugging Face, or from a GGUF file."""
