from .solver import Oja

__all__ = ["Oja"]
