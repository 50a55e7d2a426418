"""Background work: the queue, leases, the broker and notifications."""
