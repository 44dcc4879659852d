"""Guarded migration rollout with the Supabase CLI. The daemon never imports this."""
