"""A Hugging Face model's config.json."""
