"""A simulated sky with jammers, as an array would record it."""
