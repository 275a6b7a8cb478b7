"""Remembers keys in a temporary file, so that memory does not grow with a stream's length."""

import sqlite3
import weakref


class Seen:
    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.execute("PRAGMA cache_size = -200")  # kilobytes
        self._database.execute("CREATE TABLE seen (key PRIMARY KEY, value) WITHOUT ROWID")
        weakref.finalize(self, self._database.close)

    def add(self, key: str, value: int = 0) -> int | None:
        """If the key is not new, it gives the value that came with it first."""
        stored = key.encode(errors="surrogatepass")
        if self._database.execute(
            "INSERT OR IGNORE INTO seen VALUES (?, ?)", (stored, value)
        ).rowcount:
            return None
        (first,) = self._database.execute(
            "SELECT value FROM seen WHERE key = ?", (stored,)
        ).fetchone()
        return int(first)
