"""What a fit learns from: the catalog, the attempts and the arrays made of them."""
