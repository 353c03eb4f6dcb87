"""What is measured of each player and team: features, clusters, ratings and similarity."""
