"""The eight tools: arguments in, a query to the vault, formatted rows out."""
