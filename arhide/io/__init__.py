"""Files and frames as tables of named columns, and back. This layer knows no transactions."""
