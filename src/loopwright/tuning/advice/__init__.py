"""`advise`: what a profile suggests for each hot nest, and what that gains."""
