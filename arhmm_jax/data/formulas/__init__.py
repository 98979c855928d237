"""From formulas and a table to the columns of a regression, and their penalties."""
