"""Components of the neural methods. Only this package and those methods import torch."""
