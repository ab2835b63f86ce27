"""A simulated deployment to try plans on. Standard library only; the engine never imports it."""
