"""Who a viewer is, and what Kubernetes lets them see."""
