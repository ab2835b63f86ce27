"""The services on their hosts: leases, restarts, measurements and restores."""
