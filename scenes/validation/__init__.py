"""The scenes and limits of `crowd validate`."""
