"""PostgreSQL as a store. psycopg is imported only once a server is spoken to."""
