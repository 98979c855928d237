"""Starting values, one optimisation, and the search over many."""
