"""The verbs that take and return tables, and the result of a fit."""
