"""Sparse linear algebra for graph Laplacians: orderings, factors, conjugate gradients and eigensolvers."""
