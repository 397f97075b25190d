"""Finding faces in photos, and cutting them out."""
