"""What a picture shows, worked out without OpenGL: shapes, colours, frames and the camera's place."""
