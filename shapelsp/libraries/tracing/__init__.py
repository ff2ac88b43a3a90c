"""What compilers and transforms share: the callables that they wrap, and how a region is explored."""
