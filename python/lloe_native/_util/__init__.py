"""Small tools that know nothing of embeddings."""
