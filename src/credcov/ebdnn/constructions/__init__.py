"""ReLU networks with explicit sparse weights for x(1 − x), for xy and for B-splines."""

from .approximation import parabola_network, product_network, spline_network, teeth_needed

__all__ = ["parabola_network", "product_network", "spline_network", "teeth_needed"]
