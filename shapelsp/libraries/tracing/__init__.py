"""What compilers and transforms share: the events that they give the rules, and how a region is explored."""
