"""Pictures of crowds. Importing this package loads neither PyVista nor OpenGL."""
