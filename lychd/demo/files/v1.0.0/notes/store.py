import sqlite3
from contextlib import closing


def query(sql, *values):
    with closing(sqlite3.connect("notes.db")) as database, database:
        return database.execute(sql, values).fetchall()


def add(text):
    query("INSERT INTO notes (text) VALUES (?)", tidy(text))


def texts():
    return [text for (text,) in query("SELECT text FROM notes ORDER BY id")]


def tidy(text):
    return text.strip()


def words(text):
    return text.split()
