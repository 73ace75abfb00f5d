"""The history in SQL. SQLAlchemy is slow to import, so this package is loaded only when a history is opened."""
