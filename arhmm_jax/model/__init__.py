"""The model as equinox modules, and the pure functions of a model and arrays."""
