"""Machine learning algorithms: splits, features, class balancing, classifiers and metrics."""
