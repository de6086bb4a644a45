"""Components of the classical methods: vectorizers, classifiers and cross-validation."""
