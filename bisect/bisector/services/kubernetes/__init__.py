"""Copies of a Kubernetes workload's pod. `remote/kubernetes` is the program that this sends."""
