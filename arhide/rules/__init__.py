"""Rule files, patterns and the catalogue, and the writers of rules and itemsets."""
