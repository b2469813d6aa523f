"""The iterations behind the estimators: means, clusters, neighbours and mixtures."""
