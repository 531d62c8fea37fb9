"""The records of pieces, in SQLite: storing, finding and handing them out."""
