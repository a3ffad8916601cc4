"""Mining frequent itemsets and rules, counting them, and filtering the results."""
