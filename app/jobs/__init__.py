"""Training jobs: the queue, the runner that serves it, and the work done in worker processes."""
