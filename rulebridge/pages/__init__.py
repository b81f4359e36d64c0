"""What people look at: reports, notebook tables and pictures."""
