"""Decision tables in Excel."""
