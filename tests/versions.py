"""Tests that depend on the version of Kubernetes, which `make test KUBERNETES=1.30` chooses."""

import pytest

from devtools.cluster.tools import kubernetes_version

MINOR = int(kubernetes_version().split(".")[1])
HAS_MANAGED_BY = MINOR >= 32

needs_managed_by = pytest.mark.skipif(not HAS_MANAGED_BY, reason="Jobs have managedBy from 1.32 on")
