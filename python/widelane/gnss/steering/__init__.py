"""What is known of the directions of satellites and jammers."""
