"""What a picture shows, as the networks that know the retina judge it."""
