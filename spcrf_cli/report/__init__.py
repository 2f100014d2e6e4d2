"""Results for people to read: tables, pictures and the HTML report."""
