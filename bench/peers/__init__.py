"""The same two-clip blend and kinematics in other libraries, each in the module `with_` and its name."""
