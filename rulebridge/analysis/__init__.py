"""What rules do on all possible rows: check, diff, simplify, explain, and cases to test with."""
