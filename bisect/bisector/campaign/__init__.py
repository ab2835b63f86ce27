"""The DAG, its scheduler, the gates, and one module a stage."""
