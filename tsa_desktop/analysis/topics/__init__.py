"""Topic modelling with latent Dirichlet allocation (LDA)."""
