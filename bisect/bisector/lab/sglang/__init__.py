"""A simulated SGLang deployment: a prefill worker, a decode worker and a router."""
