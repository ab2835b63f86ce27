"""The program that makes, keeps and removes a copy of a pod. It is sent to the service's host.

It uses only the standard library of Python 3.8, and the user's `kubectl`.
"""
