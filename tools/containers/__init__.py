"""What `tools/check-shim` needs to run containers."""
