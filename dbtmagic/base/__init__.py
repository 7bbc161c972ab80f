"""Small pieces that every layer uses. Nothing here imports dbt or pandas."""
