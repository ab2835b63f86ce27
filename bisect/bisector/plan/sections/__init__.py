"""One module for each part of a plan: each reads its fields, checks them and builds its spec."""
