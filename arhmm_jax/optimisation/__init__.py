"""Minimisation in a box. It knows values, gradients and curvature, and nothing of HMMs."""
