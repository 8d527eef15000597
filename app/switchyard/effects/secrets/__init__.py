"""Resolution of secrets in an effect's config."""
