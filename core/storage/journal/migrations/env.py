"""Alembic runs this file to migrate, inside the transaction that the caller of `upgrade` opened."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], render_as_batch=True)
context.run_migrations()
