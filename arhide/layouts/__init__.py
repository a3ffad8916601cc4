"""Transaction data in each supported layout: reading it, and writing its release."""
