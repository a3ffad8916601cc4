"""Small synthetic samples, and their generators."""
