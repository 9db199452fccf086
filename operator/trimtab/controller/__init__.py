"""Acts on the policies stored in the cluster: once, or as an operator."""
