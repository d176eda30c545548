"""What satellites send: their identities, spreading codes and carriers."""
